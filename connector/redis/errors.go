package redis

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	client "github.com/redis/go-redis/v9"

	"github.com/gale/gale/connector/sink"
)

var (
	// dataReplies begin the errors that a key or a value has caused.
	dataReplies = []string{
		"WRONGTYPE", "CROSSSLOT", "ERR value is", "ERR hash value is", "ERR increment", "ERR decrement", "ERR invalid expire", "ERR invalid longitude",
		"ERR string exceeds", "ERR offset is", "ERR bit ", "ERR index out", "ERR no such key", "ERR min or max", "ERR resulting score", "ERR The ID specified", "ERR Invalid stream ID",
	}
	// outageReplies begin the errors that go away by themselves, or need an operator. Many affect only one node or
	// slot, so the keys that succeed elsewhere must not count as proof against the others.
	outageReplies = []string{
		"OOM ", "LOADING ", "BUSY ", "READONLY ", "MISCONF ", "NOREPLICAS ", "MASTERDOWN ", "CLUSTERDOWN ", "TRYAGAIN ", "MOVED ", "ASK ", "REDIRECT ", "UNBLOCKED ",
		"NOAUTH ", "WRONGPASS ", "NOPERM ", "DENIED ", "NOSCRIPT ", "ERR max number of clients", "ERR AUTH", "ERR invalid password", "ERR DB index", "ERR SELECT",
		"ERR unknown command", "ERR wrong number of arguments", "ERR Function not found", "ERR Error compiling script", "ERR The user executing the script", "ERR ACL failure",
	}
	// scriptLocation matches the part of an error that says where a script has failed.
	scriptLocation = regexp.MustCompile(`user_(script|function):\s?\d`)
	// scriptWrapper is what Redis 6 puts before the reply to a script's own command.
	scriptWrapper = regexp.MustCompile(`^ERR Error running script \(call to \w+\): @user_script:\d+: (@user_script: \d+: )?-?`)
)

// classify marks the errors that a tuple has caused or may have caused. A nil reply is not an error.
func classify(err error) error {
	reply, isReply := errors.AsType[client.Error](err)
	switch {
	case errors.Is(err, client.Nil):
		return nil
	case !isReply:
		return err
	}
	switch text := scriptWrapper.ReplaceAllString(reply.Error(), ""); {
	case beginsWithAny(text, outageReplies):
		return err
	// A script's error is rejected at once, because each retry would repeat what the script did before it failed.
	case beginsWithAny(text, dataReplies), scriptLocation.MatchString(reply.Error()):
		return sink.Rejected(err)
	}
	return sink.Suspect(err)
}

func beginsWithAny(text string, starts []string) bool {
	return slices.ContainsFunc(starts, func(start string) bool { return strings.HasPrefix(text, start) })
}

func hasCode(err error, code string) bool {
	reply, isReply := errors.AsType[client.Error](err)
	return isReply && strings.HasPrefix(reply.Error(), code+" ")
}

func isRedirection(err error) bool { return hasCode(err, "MOVED") || hasCode(err, "ASK") }

func isOutage(err error) bool { return err != nil && !sink.MayBeRowError(err) }
