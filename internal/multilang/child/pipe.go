package child

import (
	"io"
	"os"
	"sync"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// pipeEnd is our end of a pipe to a child. It is registered with Go's poller only while a goroutine waits on it.
// Otherwise each read and write of the child would wake an idle thread of ours, which takes the child's core and
// halves its rate.
type pipeEnd struct {
	mu sync.Mutex
	// fd never blocks. It is negative once the end is closed.
	fd      int
	watched *os.File
}

// newPipeEnd takes over f.
func newPipeEnd(f *os.File) (*pipeEnd, error) {
	defer f.Close()
	fd, err := unix.FcntlInt(f.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	if err := unix.SetNonblock(fd, true); err != nil {
		_ = unix.Close(fd)
		return nil, err
	}
	return &pipeEnd{fd: fd}, nil
}

// try reads or writes once. It leaves errors to the call on the watched file that follows.
func (e *pipeEnd) try(call uintptr, buf []byte) (n int, wouldBlock bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	// The call never blocks, so Go's scheduler need not be told of it.
	done, _, errno := syscall.RawSyscall(call, uintptr(e.fd), uintptr(unsafe.Pointer(unsafe.SliceData(buf))), uintptr(len(buf)))
	if errno != 0 {
		return 0, errno == syscall.EAGAIN
	}
	return int(done), false
}

// watch returns a file to wait on, until unwatch or close.
func (e *pipeEnd) watch() (*os.File, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.watched == nil {
		fd, err := unix.FcntlInt(uintptr(e.fd), unix.F_DUPFD_CLOEXEC, 0)
		if err != nil {
			return nil, err
		}
		e.watched = os.NewFile(uintptr(fd), "pipe")
	}
	return e.watched, nil
}

func (e *pipeEnd) unwatch() {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.watched != nil {
		_ = e.watched.Close()
		e.watched = nil
	}
}

// close also ends the calls that wait.
func (e *pipeEnd) close() {
	e.mu.Lock()
	if e.fd >= 0 {
		_ = unix.Close(e.fd)
		e.fd = -1
	}
	e.mu.Unlock()
	e.unwatch()
}

// readRaw is File.Read for a file that never blocks. Go's scheduler is not told of the call, since that would wake its
// monitor thread for each message, which then polls for a millisecond.
func readRaw(f *os.File, buf []byte) (n int, _ error) {
	conn, err := f.SyscallConn()
	if err != nil {
		return 0, err
	}
	err = conn.Read(func(fd uintptr) bool {
		done, _, errno := syscall.RawSyscall(syscall.SYS_READ, fd, uintptr(unsafe.Pointer(unsafe.SliceData(buf))), uintptr(len(buf)))
		if errno == 0 {
			n = int(done)
		}
		return errno != syscall.EAGAIN && errno != syscall.EINTR
	})
	if err == nil && n == 0 {
		err = io.EOF
	}
	return n, err
}

// write waits until the pipe has taken all of data.
func (e *pipeEnd) write(data []byte) error {
	n, _ := e.try(syscall.SYS_WRITE, data)
	if n == len(data) {
		return nil
	}
	f, err := e.watch()
	if err != nil {
		return err
	}
	defer e.unwatch()
	_, err = f.Write(data[n:])
	return err
}

// pipes returns the child's standard input and output, and our ends of them.
func pipes() (childIn, childOut *os.File, stdin, stdout *pipeEnd, err error) {
	childIn, w, err := os.Pipe()
	if err != nil {
		return nil, nil, nil, nil, err
	}
	stdin, err = newPipeEnd(w)
	if err == nil {
		var r *os.File
		r, childOut, err = os.Pipe()
		if err == nil {
			stdout, err = newPipeEnd(r)
			if err == nil {
				return childIn, childOut, stdin, stdout, nil
			}
			_ = childOut.Close()
		}
		stdin.close()
	}
	_ = childIn.Close()
	return nil, nil, nil, nil, err
}
