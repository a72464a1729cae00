package redis

import (
	"slices"
	"strings"

	"github.com/gale/gale/connector"
	"github.com/gale/gale/topology"
)

// command is a configured Redis command, with a template for each word.
type command struct {
	words []connector.Template
	// overwrites is set if the command is idempotent, so that sending it twice is harmless.
	overwrites, isScript bool
}

func parseCommand(words []string) (c command) {
	for _, word := range words {
		c.words = append(c.words, connector.ParseTemplate(word))
	}
	if len(words) == 0 {
		return c
	}
	switch strings.ToUpper(words[0]) {
	case "SET", "SETEX", "PSETEX", "GETSET", "MSET", "HSET", "HMSET", "GEOADD", "JSON.SET", "SETBIT", "SETRANGE", "LSET", "EXPIRE", "PEXPIRE", "EXPIREAT", "PEXPIREAT":
		c.overwrites = true
	case "ZADD":
		c.overwrites = !slices.ContainsFunc(words, func(word string) bool { return strings.EqualFold(word, "INCR") })
	case "EVAL", "EVALSHA", "FCALL":
		c.isScript = true
	}
	return c
}

func (c command) fields() (names []string) {
	for _, word := range c.words {
		names = append(names, word.Fields()...)
	}
	return names
}

// call is a command for one tuple.
type call struct {
	words []any
	// key is the first key that the command names.
	key     string
	deletes bool
	reply   any
}

func (c command) fill(in topology.Tuple) (filled *call, bytes int, _ error) {
	filled = &call{words: make([]any, len(c.words))}
	keyAt := 1
	if c.isScript {
		keyAt = 3
	}
	for i, template := range c.words {
		word, err := template.FillKey(in)
		if err != nil {
			return nil, 0, err
		}
		filled.words[i], bytes = word, bytes+len(word)
		if i == keyAt {
			filled.key = word
		}
	}
	return filled, bytes, nil
}

// inverseOf returns the command that removes what a command writes, or nil if that is not clear.
func inverseOf(words []string) []string {
	if len(words) < 2 {
		return nil
	}
	key, arguments := words[1], words[2:]
	// ofMembers builds the inverse from arguments that come in groups of a fixed size, by taking one from each group.
	ofMembers := func(name string, group, member int) []string {
		if len(arguments) == 0 || len(arguments)%group != 0 {
			return nil
		}
		inverse := []string{name, key}
		for one := range slices.Chunk(arguments, group) {
			inverse = append(inverse, one[member])
		}
		return inverse
	}
	switch strings.ToUpper(words[0]) {
	case "SET", "SETEX", "PSETEX", "SETNX", "GETSET", "APPEND", "INCR", "INCRBY", "INCRBYFLOAT", "DECR", "DECRBY":
		return []string{"DEL", key}
	case "HSET", "HMSET", "HSETNX", "HINCRBY", "HINCRBYFLOAT":
		return ofMembers("HDEL", 2, 0)
	case "SADD":
		return ofMembers("SREM", 1, 0)
	case "ZADD", "ZINCRBY":
		arguments = withoutOptions(arguments)
		return ofMembers("ZREM", 2, 1)
	case "GEOADD":
		arguments = withoutOptions(arguments)
		return ofMembers("ZREM", 3, 2)
	}
	return nil
}

func withoutOptions(arguments []string) []string {
	for len(arguments) > 0 && slices.Contains([]string{"NX", "XX", "GT", "LT", "CH", "INCR"}, strings.ToUpper(arguments[0])) {
		arguments = arguments[1:]
	}
	return arguments
}
