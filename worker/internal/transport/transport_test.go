package transport

import (
	"bytes"
	"io"
	"log/slog"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/gale/gale/internal/engine/flow"
	"github.com/gale/gale/internal/engine/value"
	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/thrift/gale"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const senderTask, receiverTask = 1, 2

func testGraph(tb testing.TB) *flow.Graph {
	g, err := flow.NewGraph(&model.Topology{Components: []model.Component{
		{ID: "a", Role: model.Spout, Streams: []model.Stream{{ID: "s", Fields: []string{"n"}}}},
		{ID: "b", Role: model.Bolt, Inputs: []model.Input{{Component: "a", Stream: "s"}}},
	}}, []model.ComponentTasks{{Component: "a", First: 1, Last: 1}, {Component: "b", First: 2, Last: 2}})
	if err != nil {
		tb.Fatal(err)
	}
	return g
}

// testWorker is one worker's transport, with a task that holds what it gets.
type testWorker struct {
	*Transport
	port     int32
	replaced chan string
	inFlight atomic.Int64
	losses   atomic.Int64
	message  atomic.Value
	slow     atomic.Pointer[func(message string)]

	mu      sync.Mutex
	log     bytes.Buffer
	numbers []int64
	held    []*flow.Batch
}

func listen(t *testing.T, address string) (net.Listener, int32) {
	l, err := Listen(address)
	if err != nil {
		t.Fatal(err)
	}
	return l, int32(l.Addr().(*net.TCPAddr).Port)
}

func newTestWorker(t *testing.T, node string, since, incarnation int64, sync bool) *testWorker {
	return newAuthenticatedWorker(t, node, since, incarnation, sync, nil)
}

func newAuthenticatedWorker(t *testing.T, node string, since, incarnation int64, sync bool, auth *Authenticator) *testWorker {
	e := &testWorker{replaced: make(chan string, 1000)}
	l, port := listen(t, "127.0.0.1:0")
	g := testGraph(t)
	e.port = port
	e.Transport = New(Options{
		TopologyID: "t", Self: SlotID{Node: node, Since: since}, Incarnation: incarnation, Sync: sync, Auth: auth, Graph: g,
		Local:     func(task int) (*flow.Component, flow.BatchReceiver) { return g.ComponentOf(task), inbox{e} },
		OnMessage: e.recordMessage, OnFramesLost: func() { e.losses.Add(1) },
		OnReplaced: func(why string) { e.replaced <- why }, Logger: slog.New(slog.NewTextHandler(e, nil)),
	})
	e.Serve(l)
	t.Cleanup(e.Close)
	return e
}

func (e *testWorker) Write(p []byte) (int, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.log.Write(p)
}

func (e *testWorker) recordMessage(message []byte) {
	if slow := e.slow.Load(); slow != nil {
		(*slow)(string(message))
	}
	e.message.Store(string(message))
}

func (e *testWorker) Return(c flow.Cost) { e.inFlight.Add(-c.Tuples) }

type inbox struct{ *testWorker }

func (in inbox) Deliver(b *flow.Batch) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.numbers, in.held = append(in.numbers, b.Values[0].Int()), append(in.held, b)
}

func (e *testWorker) send(n int) {
	b := flow.NewBatch(1, 1)
	b.From, b.To, b.Cost, b.ReturnTo = senderTask, receiverTask, flow.Cost{Tuples: 1, Bytes: 1}, e
	b.Entries[0], b.Values[0] = flow.BatchEntry{}, value.Int64(int64(n))
	e.inFlight.Add(1)
	e.Deliver(b)
}

func (e *testWorker) got() []int64 {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.numbers
}

func (e *testWorker) release() {
	e.mu.Lock()
	held := e.held
	e.held = nil
	e.mu.Unlock()
	for _, b := range held {
		b.Release()
	}
}

func (e *testWorker) logged(part string) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return strings.Contains(e.log.String(), part)
}

// assign tells the ends that sender feeds receiver, which listens on port.
func assign(epoch int64, sender, receiver *testWorker, port int32, informed ...*testWorker) {
	receiver.Transport.mu.Lock()
	receiver.Self.Port = port
	receiver.Transport.mu.Unlock()
	for _, e := range informed {
		e.Assign(gale.Assignment{Epoch: epoch, Slots: []gale.Slot{
			{Node: sender.Self.Node, Since: sender.Self.Since, Host: "127.0.0.1", Executors: []model.Executor{{First: senderTask, Last: senderTask}}},
			{Node: receiver.Self.Node, Since: receiver.Self.Since, Host: "127.0.0.1", Port: port, Executors: []model.Executor{{First: receiverTask, Last: receiverTask}}},
		}})
	}
}

func await(t *testing.T, what string, done func() bool) {
	t.Helper()
	tick := time.NewTicker(time.Millisecond)
	defer tick.Stop()
	for deadline := time.Now().Add(time.Minute); !done(); <-tick.C {
		if time.Now().After(deadline) {
			t.Fatal("never saw that", what)
		}
	}
}

// lossyProxy is a proxy that can lose what crosses it, and cut its connections.
type lossyProxy struct {
	port                    int32
	target                  atomic.Int32
	loseFrames, loseReplies atomic.Bool
	lost                    atomic.Int64
	conns                   sync.Map
	// sawPlainHandshake says that one has crossed as plain text.
	sawPlainHandshake atomic.Bool
}

func newLossyProxy(t *testing.T, target int32) *lossyProxy {
	l, port := listen(t, "127.0.0.1:0")
	w := &lossyProxy{port: port}
	w.target.Store(target)
	t.Cleanup(func() { l.Close(); w.cut() })
	pump := func(to, from net.Conn, lose *atomic.Bool) {
		defer to.Close()
		defer from.Close()
		for buf := make([]byte, 4096); ; {
			n, err := from.Read(buf)
			if err != nil {
				return
			}
			if bytes.Contains(buf[:n], []byte(`"topology"`)) {
				w.sawPlainHandshake.Store(true)
			}
			if lose.Load() {
				w.lost.Add(1)
			} else if _, err := to.Write(buf[:n]); err != nil {
				return
			}
		}
	}
	go func() {
		for {
			near, err := l.Accept()
			if err != nil {
				return
			}
			far, err := net.DialTCP("tcp", nil, &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: int(w.target.Load())})
			if err != nil {
				near.Close()
				continue
			}
			w.conns.Store(near, nil)
			go pump(far, near, &w.loseFrames)
			go pump(near, far, &w.loseReplies)
		}
	}()
	return w
}

func (w *lossyProxy) cut() {
	for conn := range w.conns.Range {
		conn.(net.Conn).Close()
		w.conns.Delete(conn)
	}
	w.loseFrames.Store(false)
	w.loseReplies.Store(false)
}

func proxiedPair(t *testing.T, sync bool) (sender, receiver *testWorker, w *lossyProxy) {
	sender, receiver = newTestWorker(t, "s", 1, 1, sync), newTestWorker(t, "r", 1, 1, sync)
	w = newLossyProxy(t, receiver.port)
	assign(1, sender, receiver, w.port, sender, receiver)
	sender.send(0)
	await(t, "the first tuple arrives", func() bool { return len(receiver.got()) == 1 && sender.Idle() })
	return sender, receiver, w
}

func TestSyncModeLosesAndRepeatsNothing(t *testing.T) {
	sender, receiver, w := proxiedPair(t, true)
	n := 1
	for round := range 30 {
		lose := []*atomic.Bool{&w.loseFrames, &w.loseReplies, new(atomic.Bool)}[round%3]
		lose.Store(true)
		lost := w.lost.Load()
		for range 50 {
			sender.send(n)
			n++
		}
		await(t, "something is lost", func() bool { return w.lost.Load() > lost || round%3 == 2 })
		w.cut()
		await(t, "all arrives", func() bool { return len(receiver.got()) >= n && sender.Idle() })
	}
	for i, got := range receiver.got() {
		if got != int64(i) {
			t.Fatalf("%d came in place %d", got, i)
		}
	}
	if sender.inFlight.Load() != int64(n) || sender.Dropped() != 0 {
		t.Errorf("%d of %d are borrowed, %d dropped", sender.inFlight.Load(), n, sender.Dropped())
	}
	receiver.release()
	await(t, "the credit is back", func() bool { return sender.inFlight.Load() == 0 })
}

func TestSyncModeKeepsOneFrameInFlight(t *testing.T) {
	for sync, want := range map[bool]int{true: 2, false: 3} {
		sender, receiver, w := proxiedPair(t, sync)
		w.loseReplies.Store(true)
		sender.send(1)
		await(t, "the second arrives", func() bool { return len(receiver.got()) == 2 })
		sender.send(2)
		await(t, "the third is sent or held", func() bool { return len(receiver.got()) == want })
		p := sender.peers[receiver.Self]
		p.mu.Lock()
		if len(p.queue) != 3-want {
			t.Errorf("sync %v: %d batches wait", sync, len(p.queue))
		}
		p.mu.Unlock()
	}
}

func TestAsyncModeCountsEveryDrop(t *testing.T) {
	sender, receiver, w := proxiedPair(t, false)
	w.loseFrames.Store(true)
	sender.send(1)
	await(t, "the frame is lost", func() bool { return w.lost.Load() > 0 })
	w.cut()
	await(t, "the drop is counted", func() bool { return sender.Dropped() == 1 })
	sender.send(2)
	await(t, "the gap is seen", func() bool { return len(receiver.got()) == 2 && receiver.logged("frames from a worker are missing") })
	if n := sender.inFlight.Load(); n != 2 {
		t.Errorf("the receiver holds 2 tuples, but %d are borrowed", n)
	}
}

// A frame that has only a barrier loses no tuple, and its checkpoint would wait in vain.
func TestAnyLostFrameIsReportedAndItsMessageComesAgain(t *testing.T) {
	for sync, losses := range map[bool]int64{false: 1, true: 0} {
		sender, receiver, w := proxiedPair(t, sync)
		w.loseFrames.Store(true)
		sender.SendMessage(receiverTask, []byte("orders"))
		await(t, "the frame is lost", func() bool { return w.lost.Load() > 0 })
		w.cut()
		await(t, "the message arrives", func() bool { return receiver.message.Load() == "orders" })
		if got := sender.losses.Load(); got != losses {
			t.Errorf("sync %v: %d losses", sync, got)
		}

		restarted := newTestWorker(t, "r", 1, 2, sync)
		assign(1, sender, restarted, w.port, restarted)
		w.target.Store(restarted.port)
		receiver.Close()
		await(t, "a restarted worker gets the message", func() bool { return restarted.message.Load() == "orders" })
		if got := sender.losses.Load(); got != 2*losses {
			t.Errorf("sync %v: %d losses, with the restart", sync, got)
		}
	}
}

func TestAnOldIncarnationsMessageCannotFollowItsSuccessors(t *testing.T) {
	old, receiver, w := proxiedPair(t, false)
	heard, release := make(chan string, 10), make(chan struct{})
	receiver.slow.Store(new(func(message string) {
		heard <- message
		if message == "old" {
			<-release
		}
	}))
	old.SendMessage(receiverTask, []byte("old"))
	<-heard
	old.Close()
	next := newTestWorker(t, "s", 1, 2, false)
	assign(1, next, receiver, w.port, next)
	next.SendMessage(receiverTask, []byte("new"))
	// The time only gives a wrong order its chance.
	select {
	case message := <-heard:
		t.Errorf("%s came first", message)
	case <-time.After(200 * time.Millisecond):
	}
	close(release)
	await(t, "the new message stands", func() bool { return receiver.message.Load() == "new" || t.Failed() })
}

func TestLostCreditComesBack(t *testing.T) {
	sender, receiver, w := proxiedPair(t, false)
	w.loseReplies.Store(true)
	receiver.release()
	await(t, "the receipt is lost", func() bool { return w.lost.Load() > 0 })
	w.cut()
	await(t, "the credit is back", func() bool { return sender.inFlight.Load() == 0 })
	if sender.Dropped() != 0 {
		t.Errorf("%d dropped", sender.Dropped())
	}
}

func TestRestartedReceiverFreesItsSender(t *testing.T) {
	for _, sync := range []bool{false, true} {
		sender, receiver, w := proxiedPair(t, sync)
		restarted := newTestWorker(t, "r", 1, 2, sync)
		assign(1, sender, restarted, w.port, restarted)
		w.target.Store(restarted.port)
		receiver.Close()
		await(t, "the credit is back, though the sender is idle", func() bool { return sender.inFlight.Load() == 0 })
		sender.send(1)
		await(t, "a single tuple arrives", func() bool { return len(restarted.got()) == 1 && sender.Dropped() == 1 })
	}
}

func TestTuplesFollowATaskAwayAndBack(t *testing.T) {
	sender, receiver, w := proxiedPair(t, false)
	receiver.Close()
	silent := newTestWorker(t, "elsewhere", 2, 1, false)
	silent.Close()
	assign(2, sender, silent, w.port, sender)
	await(t, "the old worker's credit is back", func() bool { return sender.inFlight.Load() == 0 })
	sender.send(1)
	back := newTestWorker(t, "r", 3, 2, false)
	w.target.Store(back.port)
	assign(3, sender, back, w.port, sender, back)
	await(t, "the waiting tuple arrives", func() bool { return len(back.got()) == 1 })
}

func TestReplacedWorkerIsFenced(t *testing.T) {
	for want, successor := range map[string]struct{ epoch, incarnation int64 }{
		"assignment 2 gives its tasks to another worker": {2, 1},
		"a newer worker runs in its slot":                {1, 2},
	} {
		old, receiver, w := proxiedPair(t, false)
		next := newTestWorker(t, "s", successor.epoch, successor.incarnation, false)
		assign(successor.epoch, next, receiver, w.port, next)
		next.send(1)
		if successor.epoch > 1 {
			await(t, "the receiver asks for patience", func() bool { return receiver.logged("has not arrived here yet") })
			assign(successor.epoch, next, receiver, w.port, receiver)
		}
		await(t, "the old worker hears of it", func() bool { return len(old.replaced) > 0 && len(receiver.got()) == 2 })
		if why := <-old.replaced; !strings.Contains(why, want) || len(next.replaced) > 0 {
			t.Errorf("got %q, want %q", why, want)
		}
	}
}

func TestBadInputClosesOneConnection(t *testing.T) {
	sender, receiver, _ := proxiedPair(t, false)
	for want, input := range map[string]string{
		"over the limit of 4096": "GET / HTTP/1.1\r\n\r\n",
		"was cut short":          "\x00\x00\x00\x09abc",
		"is not a gale worker's": "\x00\x00\x00\x03abc",
		"not 9":                  "\x00\x00\x00\x0d" + `{"version":9}`,
		"serves topology t":      "\x00\x00\x00\x0d" + `{"version":1}`,
		// A newer peer that still speaks this version gets past that check.
		"port serves topology": "\x00\x00\x00\x1c" + `{"version":1,"maxVersion":9}`,
	} {
		conn, err := net.DialTCP("tcp", nil, &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: int(receiver.port)})
		if err != nil {
			t.Fatal(err)
		}
		_, _ = io.WriteString(conn, input)
		_ = conn.CloseWrite()
		_, _ = io.Copy(io.Discard, conn)
		conn.Close()
		await(t, "the log says "+want, func() bool { return receiver.logged(want) })
	}
	sender.send(1)
	await(t, "the worker serves on", func() bool { return len(receiver.got()) == 2 })
}
