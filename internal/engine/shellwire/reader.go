package shellwire

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
)

// MaxMessageBytes bounds a child's message, together with any stray text before it.
const MaxMessageBytes = 64 << 20

const bufferBytes = 64 << 10

type jsonReader struct {
	in      *bufio.Reader
	stray   func(text []byte)
	frame   []byte
	decoder decoder
	batched bool
}

// NewReader implements [Codec].
func (JSON) NewReader(in io.Reader, stray func(text []byte)) Reader {
	return &jsonReader{in: bufio.NewReaderSize(in, bufferBytes), stray: stray}
}

func (r *jsonReader) Last() string { return string(bytes.TrimSpace(r.frame)) }

func (r *jsonReader) ExpectBatched() { r.batched = true }

// ExpectTyped makes a reader of [JSON] take typed JSON, and no stray text.
func ExpectTyped(reader Reader, narrowIntegers bool) {
	d := &reader.(*jsonReader).decoder
	d.typed, d.wide = true, !narrowIntegers
}

func (r *jsonReader) Read(m *Message) error {
	for {
		if err := r.readFrame(); err != nil {
			r.skip(r.frame)
			return err
		}
		if r.batched {
			return r.explain(r.decoder.batchedMessage(r.frame, m))
		}
		err := r.decoder.message(r.frame, m)
		if err == nil || r.decoder.typed {
			return r.explain(err)
		}
		if start := lastObject(r.frame); start > 0 && r.decoder.message(r.frame[start:], m) == nil && (m.Command != "" || m.Pid != 0) {
			r.skip(r.frame[:start])
			r.frame = r.frame[start:]
			return nil
		}
		// To go on after a broken emit could lose a tuple whose input is then acked.
		if bytes.Contains(r.frame, []byte(`"command"`)) {
			return r.explain(err)
		}
		r.skip(r.frame)
	}
}

func (r *jsonReader) explain(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("the child sent a broken message (%w): %.200q", err, r.frame)
}

func (r *jsonReader) skip(text []byte) {
	text = bytes.TrimSpace(text)
	if len(text) > 0 {
		r.stray(text)
	}
}

// readFrame reads up to the next line that says "end".
func (r *jsonReader) readFrame() error {
	r.frame = r.frame[:0]
	if cap(r.frame) > 16*bufferBytes {
		r.frame, r.decoder = nil, decoder{typed: r.decoder.typed, wide: r.decoder.wide}
	}
	for atLineStart := true; len(r.frame) <= MaxMessageBytes; {
		piece, err := r.in.ReadSlice('\n')
		if atLineStart && (string(piece) == "end\n" || string(piece) == "end\r\n") {
			return nil
		}
		r.frame, atLineStart = append(r.frame, piece...), err == nil
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return err
		}
	}
	return fmt.Errorf("the child sent more than %d MiB without a line that says \"end\": emit smaller tuples", MaxMessageBytes>>20)
}

// lastObject returns where the JSON object at the end of text starts, or -1.
// It walks backwards, since nothing can be assumed of what comes before.
func lastObject(text []byte) int {
	depth, quoted := 0, false
	for i := len(text) - 1; i >= 0; i-- {
		switch c := text[i]; {
		case c == '"':
			if backslashes := i - len(bytes.TrimRight(text[:i], `\`)); backslashes%2 == 0 {
				quoted = !quoted
			}
		case quoted:
		case c == '}':
			depth++
		case c == '{':
			depth--
			if depth == 0 {
				return i
			}
		}
	}
	return -1
}
