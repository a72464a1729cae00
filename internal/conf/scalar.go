package conf

import (
	"fmt"
	"math/big"
	"regexp"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"
)

// The forms of YAML 1.1's numbers.
var (
	integerForm = regexp.MustCompile(`^[-+]?(0|[1-9][\d_]*|0b_*[01][01_]*|0_*[0-7][0-7_]*|0x_*[[:xdigit:]][[:xdigit:]_]*)$`)
	floatForm   = regexp.MustCompile(`^[-+]?(\d[\d_]*(\.[\d_]*)?|\.[\d_]+)([eE][-+]?\d+)?$`)
	base60Form  = regexp.MustCompile(`^[-+]?([1-9][\d_]*(:[0-5]?\d)+|\d[\d_]*(:[0-5]?\d)+\.[\d_]*)$`)
	extremeForm = regexp.MustCompile(`^([-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN))$`)
)

func scalar(n *yaml.Node) (any, error) {
	if n.Style == 0 {
		return plainScalar(n.Value), nil
	}
	if n.Style&yaml.TaggedStyle == 0 || n.Tag == "!!str" {
		return n.Value, nil
	}
	v := plainScalar(n.Value)
	var tag string
	switch number := v.(type) {
	case nil:
		tag = "!!null"
	case bool:
		tag = "!!bool"
	case float64:
		tag = "!!float"
	case int64:
		if n.Tag == "!!float" {
			return float64(number), nil
		}
		tag = "!!int"
	}
	if tag != n.Tag {
		return nil, fmt.Errorf("the value cannot be read as %s; remove the tag, or quote it with the value", n.Tag)
	}
	return v, nil
}

// plainScalar resolves an unquoted value. Dates, and integers past 64 bits, stay text.
func plainScalar(s string) any {
	if b, ok := booleans[s]; ok {
		return b
	}
	digits := strings.ReplaceAll(s, "_", "")
	switch {
	case s == "" || s == "~" || s == "null" || s == "Null" || s == "NULL":
		return nil
	case integerForm.MatchString(s):
		if n, ok := new(big.Int).SetString(digits, 0); ok && n.IsInt64() {
			return n.Int64()
		}
	case base60Form.MatchString(s):
		return base60(digits)
	case extremeForm.MatchString(s):
		digits = strings.Replace(s, ".", "", 1)
		fallthrough
	case floatForm.MatchString(s) && strings.ContainsAny(s, ".eE"):
		if f, err := strconv.ParseFloat(digits, 64); err == nil {
			return f
		}
	}
	return s
}

func base60(s string) any {
	var sum float64
	for part := range strings.SplitSeq(strings.TrimLeft(s, "+-"), ":") {
		f, _ := strconv.ParseFloat(part, 64) // base60Form has already validated it.
		sum = sum*60 + f
	}
	if s[0] == '-' {
		sum = -sum
	}
	if n, ok := wholeNumber(sum); ok && !strings.Contains(s, ".") {
		return n
	}
	return sum
}
