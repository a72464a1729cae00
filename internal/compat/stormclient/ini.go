package stormclient

import (
	"fmt"
	"maps"
	"regexp"
	"strings"
)

// maxReferenceDepth is the limit of Python's configparser.
const maxReferenceDepth = 10

var iniReference = regexp.MustCompile(`%%|%\([^)]+\)s`)

// parseEnvINI returns the section "environment" as Python's configparser reads it. Go's INI libraries differ from that:
// they drop quotes and what follows a semicolon, and both occur in JVM options.
func parseEnvINI(text string) (map[string]string, error) {
	sections := map[string]map[string]string{"DEFAULT": {}, "environment": {}}
	var section map[string]string
	var name string
	var nameIndent int
	for i, raw := range strings.Split(text, "\n") {
		line, indent := strings.TrimSpace(raw), len(raw)-len(strings.TrimLeft(raw, " \t"))
		switch at := strings.IndexAny(line, "=:"); {
		case strings.HasPrefix(line, "#") || strings.HasPrefix(line, ";") || line == "" && name == "":
		case name != "" && (line == "" || indent > nameIndent):
			section[name] += "\n" + line
		case strings.HasPrefix(line, "[") && strings.Contains(line, "]"):
			title := line[1:strings.LastIndexByte(line, ']')]
			if sections[title] == nil {
				sections[title] = map[string]string{}
			}
			section, name = sections[title], ""
		case section == nil || at < 1:
			return nil, fmt.Errorf("line %d: want NAME:value, below the line [environment]", i+1)
		default:
			name, nameIndent = strings.TrimSpace(line[:at]), indent
			section[name] = strings.TrimSpace(line[at+1:])
		}
	}
	written := sections["DEFAULT"]
	maps.Copy(written, sections["environment"])
	variables, budget := map[string]string{}, 8*maxEnvFileBytes
	for name := range written {
		value, err := expandINI(written, name, 0, &budget)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		variables[name] = value
	}
	return variables, nil
}

// expandINI returns a value with its references replaced. budget is how many more bytes may be read for all values.
func expandINI(written map[string]string, name string, depth int, budget *int) (_ string, err error) {
	value, found := written[name]
	*budget -= len(value) + 1
	if !found {
		return "", fmt.Errorf("there is no %.100q to refer to; write a percent sign as %%%%", name)
	} else if depth > maxReferenceDepth || *budget < 0 {
		return "", fmt.Errorf("its references form a circle, or are more than %d deep or too many", maxReferenceDepth)
	}
	value = iniReference.ReplaceAllStringFunc(strings.TrimRight(value, "\n"), func(reference string) (text string) {
		if reference == "%%" || err != nil {
			return "%"
		}
		text, err = expandINI(written, reference[2:len(reference)-2], depth+1, budget)
		return text
	})
	return value, err
}
