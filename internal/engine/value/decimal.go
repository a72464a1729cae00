package value

import (
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
)

// A decimal is stored as its text without an exponent, such as -12.50. The number of digits after the point is its
// scale.

// MaxDecimalDigits bounds both the text of a decimal and its exponent, which is written out.
const MaxDecimalDigits = 10_000

// Decimal returns unscaled divided by ten to the power of scale.
func Decimal(unscaled *big.Int, scale int) Value {
	digits, negative := strings.CutPrefix(unscaled.String(), "-")
	return decimalOf(negative, digits, scale)
}

func decimalOf(negative bool, digits string, scale int) Value {
	digits = strings.TrimLeft(digits+strings.Repeat("0", max(-scale, 0)), "0")
	sign := ""
	if negative && digits != "" {
		sign = "-"
	}
	scale = max(scale, 0)
	digits = strings.Repeat("0", max(scale+1-len(digits), 0)) + digits
	if scale == 0 {
		return Text(KindDecimal, sign+digits)
	}
	point := len(digits) - scale
	return Text(KindDecimal, sign+digits[:point]+"."+digits[point:])
}

// ParseDecimal accepts the same text as Java's BigDecimal, such as 12.50 or 1.25e3.
func ParseDecimal(text string) (Value, error) {
	number, exponent := text, 0
	var err error
	if at := strings.IndexAny(text, "eE"); at >= 0 {
		number = text[:at]
		exponent, err = strconv.Atoi(text[at+1:]) // It is clamped if it overflows.
	}
	if len(text) > MaxDecimalDigits || exponent > MaxDecimalDigits || exponent < -MaxDecimalDigits {
		return Value{}, fmt.Errorf("a decimal has at most %d digits", MaxDecimalDigits)
	}
	number, negative := strings.CutPrefix(number, "-")
	if !negative {
		number = strings.TrimPrefix(number, "+")
	}
	whole, fraction, _ := strings.Cut(number, ".")
	digits := whole + fraction
	if err != nil || digits == "" || strings.TrimLeft(digits, "0123456789") != "" {
		return Value{}, fmt.Errorf("%.100q is no decimal number, such as -1234.50", text)
	}
	return decimalOf(negative, digits, len(fraction)-exponent), nil
}

// Unscaled returns a decimal's digits without the point, and how many of them came after it.
func (v Value) Unscaled() (digits string, scale int) {
	whole, fraction, _ := strings.Cut(v.Text(), ".")
	return whole + fraction, len(fraction)
}

// AppendFloat formats a float of 32 or 64 bits as JavaScript and Go's JSON do: with an exponent only if it is very
// large or very small.
func AppendFloat(b []byte, f float64, bits int) []byte {
	if size := math.Abs(f); size != 0 && (size < 1e-6 || size >= 1e21) {
		return strconv.AppendFloat(b, f, 'e', -1, bits)
	}
	return strconv.AppendFloat(b, f, 'f', -1, bits)
}
