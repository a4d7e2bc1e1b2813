package payload

import (
	"encoding/json"
	"math/big"
	"strconv"
	"strings"
)

// decimal is 0.digits × 10^exponent with no zero at either end of digits, so that equal numbers
// are equal structs. It never expands the exponent: 1e9999999 would take megabytes.
type decimal struct {
	sign, digits string
	exponent     int64
}

func parseDecimal(number json.Number) decimal {
	var d decimal
	text, negative := strings.CutPrefix(strings.ToLower(string(number)), "-")
	if negative {
		d.sign = "-"
	}
	mantissa, exponent, _ := strings.Cut(text, "e")
	d.exponent, _ = strconv.ParseInt(exponent, 10, 62) // saturates, and is 0 if there is none
	whole, fraction, _ := strings.Cut(mantissa, ".")
	significant := strings.TrimLeft(whole+fraction, "0")
	if significant == "" {
		return decimal{}
	}
	d.exponent += int64(len(significant) - len(fraction))
	d.digits = strings.TrimRight(significant, "0")
	return d
}

func (d decimal) number() json.Number {
	return json.Number(d.sign + "0." + d.digits + "0e" + strconv.FormatInt(d.exponent, 10))
}

// tame gives a stand-in for a number that no float64 can hold, on which gojsonschema panics.
// The stand-in compares with every ordinary limit as the number does.
func tame(number json.Number) json.Number {
	const mostDigits = 400
	if len(number) < 300 && !strings.ContainsAny(string(number), "eE") {
		return number
	}
	d := parseDecimal(number)
	if len(d.digits) > mostDigits {
		d.digits = d.digits[:mostDigits] + "1"
	}
	d.exponent = max(d.exponent, -mostDigits)
	if _, err := d.number().Float64(); err != nil {
		return json.Number(d.sign + "1.7976931348623158e308")
	}
	return d.number()
}

func ratOf(number json.Number) *big.Rat {
	if rat, ok := new(big.Rat).SetString(string(tame(number))); ok {
		return rat
	}
	return new(big.Rat)
}

func numberOf(rat *big.Rat) json.Number {
	places, _ := rat.FloatPrec()
	return json.Number(rat.FloatString(places))
}

func integer[T int | int32 | int64](n T) json.Number {
	return json.Number(strconv.FormatInt(int64(n), 10))
}
