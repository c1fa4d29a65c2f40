package redact

import "strings"

// gram is how many leading bytes of a secret the index is keyed by.
const gram = 3

// span is a secret's place in a text.
type span struct {
	start, end int
	kind       string
}

// index finds all values and shapes in one pass. Nearly every position fails the filter, at the cost
// of one multiplication.
type index struct {
	filter [1 << 16 / 64]uint64
	starts map[uint16]*candidates
	// openings holds the first one and two bytes of all of them.
	openings   map[string]bool
	valueCount int
}

// candidates are the secrets whose first bytes have the same hash.
type candidates struct {
	values []string
	shapes []shape
}

func newIndex(values map[string]bool) *index {
	x := &index{starts: map[uint16]*candidates{}, openings: map[string]bool{}, valueCount: len(values)}
	admit := func(text string) *candidates {
		h := hashAt(text)
		x.filter[h/64] |= 1 << (h % 64)
		x.openings[text[:1]], x.openings[text[:2]] = true, true
		if x.starts[h] == nil {
			x.starts[h] = new(candidates)
		}
		return x.starts[h]
	}
	for value := range values {
		c := admit(value)
		c.values = append(c.values, value)
	}
	for _, sh := range shapes() {
		c := admit(sh.prefix)
		c.shapes = append(c.shapes, sh)
	}
	return x
}

// hash ignores the top byte of window.
func hash(window uint32) uint16 { return uint16((window << 8) * 0x9E3779B1 >> 16) }

func hashAt(s string) uint16 { return hash(uint32(s[0])<<16 | uint32(s[1])<<8 | uint32(s[2])) }

// next returns the first position from i on where a secret might start, or -1.
func (x *index) next(s string, i int) int {
	if i+gram > len(s) {
		return -1
	}
	window := uint32(s[i])<<8 | uint32(s[i+1])
	for j := i + gram - 1; j < len(s); j++ {
		window = window<<8 | uint32(s[j])
		if h := hash(window); x.filter[h/64]&(1<<(h%64)) != 0 {
			return j - (gram - 1)
		}
	}
	return -1
}

// scan returns the secrets in s[from:settled], in order and apart. Unless s is final, what follows
// settled may be the start of a secret, and only more text can tell.
func (x *index) scan(s string, from int, final bool) (spans []span, settled int) {
	settled = len(s)
	shaped := 0 // No shape is sought inside another, which keeps the time linear.
	for i := x.next(s, from); i >= 0 && settled == len(s); i = x.next(s, i+1) {
		rest, open := s[i:], false
		c := x.starts[hashAt(rest)]
		for _, value := range c.values {
			if strings.HasPrefix(rest, value) {
				spans = merge(spans, span{i, i + len(value), knownValue})
			} else if strings.HasPrefix(value, rest) {
				open = true
			}
		}
		for _, sh := range c.shapes {
			if i < shaped {
				break
			}
			found, more := sh.find(s, i)
			if open = open || more; found.end > 0 {
				spans, shaped = merge(spans, found), found.end
			}
		}
		if open && !final {
			settled = i
		}
	}
	if final {
		return spans, settled
	}
	for i := max(from, len(s)-gram+1); i < settled; i++ {
		if x.openings[s[i:]] {
			settled = i
		}
	}
	for len(spans) > 0 && spans[len(spans)-1].end > settled {
		settled, spans = min(settled, spans[len(spans)-1].start), spans[:len(spans)-1]
	}
	return spans, settled
}

// merge adds sp to spans, joining it with those that it overlaps.
func merge(spans []span, sp span) []span {
	for len(spans) > 0 && spans[len(spans)-1].end > sp.start {
		last := spans[len(spans)-1]
		if last.start <= sp.start {
			sp.start, sp.kind = last.start, last.kind
		}
		sp.end, spans = max(sp.end, last.end), spans[:len(spans)-1]
	}
	return append(spans, sp)
}
