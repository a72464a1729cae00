package multilang_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"
)

// The test binary is also the child: it is run with this flag and a role.
const childFlag = "-be-child"

func TestMain(m *testing.M) {
	if len(os.Args) < 3 || os.Args[1] != childFlag {
		goleak.VerifyTestMain(m)
		return
	}
	c := &fakeChild{in: bufio.NewReader(os.Stdin)}
	fmt.Print("text before the handshake\nand {more")
	c.setup = c.read()
	c.send(`{"pid": %d}`, os.Getpid())
	if role := os.Args[2]; role == "spout" {
		c.spout(os.Args[3:])
	} else if role == "activated" {
		c.activatedSpout(os.Args[3])
	} else {
		c.bolt(role)
	}
}

// fakeChild works as storm.py does, and can be told to misbehave.
type fakeChild struct {
	in     *bufio.Reader
	setup  string
	queued []string
}

func (c *fakeChild) send(format string, args ...any) { fmt.Printf(format+"\nend\n", args...) }

func (c *fakeChild) read() string {
	text, _ := c.in.ReadString('\n')
	if end, _ := c.in.ReadString('\n'); end != "end\n" {
		syscall.Exit(2)
	}
	return strings.TrimSpace(text)
}

func (c *fakeChild) next() (text string) {
	if len(c.queued) == 0 {
		return c.read()
	}
	text, c.queued = c.queued[0], c.queued[1:]
	return text
}

// emit returns the task ids. While it waits for them, it queues all other input.
func (c *fakeChild) emit(format string, args ...any) string {
	c.send(`{"command": "emit", `+format+`}`, args...)
	for {
		text := c.read()
		if text[0] == '[' {
			return text
		}
		c.queued = append(c.queued, text)
	}
}

func quote(text string) []byte {
	quoted, _ := json.Marshal(text)
	return quoted
}

func (c *fakeChild) bolt(role string) {
	mirrored := map[string]bool{}
	for done := 0; ; {
		var in struct {
			ID, Stream string
			Tuple      []json.RawMessage
		}
		text := c.next()
		if err := json.Unmarshal([]byte(text), &in); err != nil {
			panic(err)
		}
		if role == "mirror" && !mirrored[in.Stream] {
			mirrored[in.Stream] = true
			c.emit(`"tuple": [%s]`, quote(strings.Replace(text, in.ID, "ID", 1)))
		}
		switch {
		case in.Stream == "__heartbeat":
			c.send(`{"command": "sync"}`)
		case role == "silent" || role == "asking":
			time.Sleep(50 * time.Millisecond)
			done++
			if role == "asking" || string(in.Tuple[0]) == `"last"` {
				c.emit(`"tuple": [[%d, %d]]`, done, strings.Count(strings.Join(c.queued, ""), `"default"`))
			}
		default:
			c.handleCommand(in.ID, string(in.Tuple[0]))
		}
	}
}

// handleCommand does what a tuple's value says. Unless that ends the child, it acks.
func (c *fakeChild) handleCommand(id, order string) {
	echo := func(value any) string { return c.emit(`"anchors": [%q], "tuple": [%s]`, id, value) }
	switch order {
	case `"setup"`:
		echo(quote(c.setup))
	case `"task ids"`:
		c.send(`{"command": "emit", "stream": "direct", "task": %s, "anchors": %q, "tuple": ["direct"]}`, strings.Trim(echo(`"plain"`), "[]"), id)
		c.send(`{"command": "emit", "need_task_ids": false, "anchors": [%s], "tuple": ["unconfirmed"]}`, id)
	case `"fail"`:
		c.send(`{"command": "fail", "id": %q}`, id)
		return
	case `"complain"`:
		c.send(`{"command": "log", "msg": "hello"}`)
		c.send(`{"command": "error", "msg": "a complaint"}`)
		c.send(`{"command": "sync"}`)
		c.send(`{"command": "ack", "id": "unheard of"}`)
		c.send(`{"command": "novel"}`)
		c.send(`{"command": "metrics", "name": "orders", "params": 3.5}`)
		c.send(`{"command": "metrics", "name": "orders", "params": null}`)
	case `"print"`:
		fmt.Print("a line\n{'no': \"newline}")
		echo(order)
	case `"nan"`:
		echo("NaN")
	case `"invalid"`:
		echo("\"a\xffb\"")
	case `"undeclared"`:
		c.emit(`"stream": "nowhere", "tuple": []`)
	case `"broken"`:
		c.emit(`"tuple": [oops]`)
	case `"die"`:
		fmt.Fprintln(os.Stderr, "last words")
		syscall.Exit(3)
	case `"raise"`:
		c.send(`{"command": "error", "msg": "a traceback"}`)
		syscall.Exit(1)
	case `"hang"`:
		fmt.Fprintln(os.Stderr, "last words")
		time.Sleep(time.Hour)
	default:
		echo(order)
	}
	c.send(`{"command": "ack", "id": %q}`, id)
}

// spout emits each of ids with itself as its id, and every other command that it gets on the stream "heard".
func (c *fakeChild) spout(ids []string) {
	for {
		switch text := c.next(); {
		case !strings.Contains(text, `"next"`):
			c.emit(`"stream": "heard", "tuple": [%s]`, quote(text))
		case len(ids) == 0:
		case ids[0] == "hang":
			time.Sleep(time.Hour)
		default:
			c.emit(`"id": %s, "tuple": [%[1]s]`, ids[0])
			ids = ids[1:]
		}
		c.send(`{"command": "sync"}`)
	}
}

// activatedSpout treats activate in the given manner. At each next, it emits whether it has handled an activate.
func (c *fakeChild) activatedSpout(manner string) {
	for active := false; ; {
		var in struct{ Command string }
		if err := json.Unmarshal([]byte(c.next()), &in); err != nil {
			panic(err)
		}
		switch {
		case in.Command == "next":
			c.emit(`"id": 1, "tuple": [%t]`, active)
		case in.Command == "ack":
		case manner == "ignores":
			continue
		case manner == "exits":
			panic("no such command: " + in.Command)
		case in.Command != "activate":
		case manner == "fails":
			panic("the handler has failed")
		case manner == "late":
			time.Sleep(3 * time.Second)
			fallthrough
		default:
			active = true
		}
		c.send(`{"command": "sync"}`)
	}
}
