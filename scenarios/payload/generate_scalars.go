package payload

import (
	"encoding/json"
	"math/big"
	"slices"
)

// mostCharacters bounds all the text made for one payload.
const mostCharacters = 4 << 20

func hasPattern(n *node) bool { return n.pattern != nil }

func (g *generator) text(a attempt) (any, error) {
	least, most := a.span("Length")
	if least > mostLength {
		return nil, obstaclef(a.path, "minLength is above the generator's limit of %d", mostLength)
	}
	if g.characters += least; g.characters > mostCharacters {
		return nil, errTooMuchWork
	}
	if nodes, _ := a.contents(); len(nodes) > 0 && a.number < triesPerValue/2 {
		return g.embedded(a)
	}
	patterned := slices.DeleteFunc(slices.Clone(a.shape), func(n *node) bool { return n.pattern == nil })
	if f, known := formatNamed(a.format()); known && (a.number == 0 || (a.number%2 == 0 && f.accepts != nil)) {
		return f.sample(g.random), nil
	}
	if text, found := plausibleText(g.random, a.path); found && a.number == 0 && !g.noHints {
		return text, nil
	}
	switch length := max(least, min(most, 8)); {
	case len(patterned) == 0 && a.number < 2:
		return word(g.random, length), nil
	case len(patterned) == 0:
		return variedText(g.random, length, a.number), nil
	case len(patterned) > 1 && a.number%3 > 0:
		// Patterns that each ask for a part, such as a prefix and a digit, are met by their texts in a row.
		var joined string
		for _, i := range g.random.Perm(len(patterned)) {
			part, _ := patterned[i].pattern.Generate(g.random, 0, most)
			joined += part
		}
		g.characters += len(joined)
		return joined, nil
	}
	chosen := patterned[g.random.IntN(len(patterned))].pattern
	for _, shortest := range []int{least + 1 + a.number, least} {
		if text, ok := chosen.Generate(g.random, min(shortest, most), most); ok {
			g.characters += len(text)
			return text, nil
		}
	}
	g.steps += 100 // a search that fails costs as much as many values
	return nil, obstaclef(a.path, "found no text of an allowed length that matches %s; add an example to the schema", shorten(chosen.String()))
}

// number gives a multiple of a step within the bounds, from 1 to 100 if they allow it.
func (g *generator) number(a attempt, whole bool) json.Number {
	var step *big.Rat
	if whole {
		step = big.NewRat(1, 1)
	}
	for _, n := range a.shape {
		if factor, stated := n.limits["multipleOf"]; stated {
			step = commonMultiple(step, ratOf(factor))
		}
	}
	mayRefine := step == nil
	if mayRefine {
		// Quarters are exact as floats, so they come back from any service as they were sent.
		step = big.NewRat(1, 4)
	}
	low, high := a.multiplesWithin(step)
	for tries := 0; mayRefine && low != nil && high != nil && low.Cmp(high) > 0 && tries < 40; tries++ {
		step.Quo(step, big.NewRat(10, 1))
		low, high = a.multiplesWithin(step)
	}
	width := big.NewInt(100 << min(a.number, 20))
	start := floor(new(big.Rat).Inv(step))
	if start.Sign() == 0 || a.number >= triesPerValue/2 {
		start.SetInt64(int64(1 - a.number%3*a.number))
	}
	if high != nil && start.Cmp(high) > 0 {
		start.Sub(high, width).Add(start, big.NewInt(1))
		if high.Sign() > 0 && start.Sign() <= 0 && a.number == 0 {
			start.SetInt64(1)
		}
	}
	if low != nil && start.Cmp(low) < 0 {
		start.Set(low)
	}
	if high != nil {
		if room := new(big.Int).Sub(high, start); room.Cmp(width) < 0 {
			width = room.Add(room, big.NewInt(1))
		}
	}
	if width.Sign() > 0 {
		start.Add(start, big.NewInt(g.random.Int64N(width.Int64())))
	}
	return numberOf(step.Mul(step, new(big.Rat).SetInt(start)))
}

// multiplesWithin gives the first and last k for which k × step is within the bounds; nil is no bound.
func (s shape) multiplesWithin(step *big.Rat) (low, high *big.Int) {
	for _, n := range s {
		for keyword, limit := range n.limits {
			quotient := new(big.Rat).Quo(ratOf(limit), step)
			k := floor(quotient)
			switch keyword {
			case "minimum", "exclusiveMinimum":
				if keyword != "minimum" || !quotient.IsInt() {
					k.Add(k, big.NewInt(1))
				}
				if low == nil || k.Cmp(low) > 0 {
					low = k
				}
			case "maximum", "exclusiveMaximum":
				if keyword != "maximum" && quotient.IsInt() {
					k.Sub(k, big.NewInt(1))
				}
				if high == nil || k.Cmp(high) < 0 {
					high = k
				}
			}
		}
	}
	return low, high
}

func floor(r *big.Rat) *big.Int { return new(big.Int).Div(r.Num(), r.Denom()) }

func commonMultiple(a, b *big.Rat) *big.Rat {
	if a == nil {
		return b
	}
	ratio := new(big.Rat).Quo(a, b)
	return new(big.Rat).Mul(a, new(big.Rat).SetInt(ratio.Denom()))
}
