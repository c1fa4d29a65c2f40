package audit

import (
	"bytes"
	"cmp"
	"crypto/ed25519"
	"encoding/base64"
	"encoding/hex"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/belay-agent/belay/internal/jsonio"
)

const (
	// maxProblems is where verifying stops: the verdict is clear by then.
	maxProblems = 50
	// maxOpenRuns bounds the memory that a log can make the verifier use.
	maxOpenRuns = 100_000
)

// Fault is the kind of a Problem.
type Fault string

// The faults.
const (
	Edited    Fault = "edited"
	Dropped   Fault = "dropped"
	Reordered Fault = "reordered"
	Inserted  Fault = "inserted"
	CutOff    Fault = "cut off"
	BadSeal   Fault = "bad seal"
	WrongKey  Fault = "unknown key"
	// Unsealed is what a crash leaves, or a run that is still going. A log whose end was removed
	// looks the same.
	Unsealed Fault = "unsealed"
)

// Problem is one thing that is wrong with a log.
type Problem struct {
	Fault Fault
	// Line is where it shows, and Seq the number of the record concerned.
	Line, Seq int64
	Detail    string
	// last is the end of a range of dropped records.
	last int64
}

func (p Problem) String() string { return fmt.Sprintf("line %d: %s: %s", p.Line, p.Fault, p.Detail) }

// Verification is what Verify found.
type Verification struct {
	Records, Runs int64
	// Keys lists the trusted keys that sealed runs.
	Keys     []string
	Problems []Problem
}

// Intact reports whether every record is as it was written, under the seal of a trusted key.
func (v Verification) Intact() bool { return len(v.Problems) == 0 }

// String sums up the verification in a line.
func (v Verification) String() string {
	size := count(v.Records, "record") + " of " + count(v.Runs, "run")
	other := func(fault Fault) bool {
		return slices.ContainsFunc(v.Problems, func(p Problem) bool { return p.Fault != fault })
	}
	switch {
	case v.Intact():
		return "intact and sealed: " + size
	case !other(Unsealed):
		return "unsealed: " + size + ", and the chain is whole as far as it goes"
	case !other(WrongKey):
		return "sealed with an unknown key: " + size
	default:
		return "does not verify: " + count(int64(len(v.Problems)), "problem")
	}
}

// Verify checks a log's chain and seals, in constant memory. Only the given keys are trusted: whoever
// rewrites a log can seal it again with a key of their own. An error means that it could not be read.
func Verify(r io.Reader, trusted []ed25519.PublicKey) (Verification, error) {
	v := verifier{trusted: trusted, open: map[string]*openRun{}}
	err := eachLine(r, v.check)
	if errors.Is(err, errEnough) {
		return v.Verification, nil
	}
	v.finish()
	return v.Verification, err
}

var errEnough = errors.New("read enough")

type verifier struct {
	Verification
	trusted []ed25519.PublicKey
	open    map[string]*openRun
	// last is the highest link so far. doubt counts the unsound lines since, any of which may have
	// been the next record.
	last  link
	doubt int64
}

type openRun struct {
	digest    digest
	line, seq int64
}

func (v *verifier) report(fault Fault, line, seq int64, format string, args ...any) {
	v.Problems = append(v.Problems, Problem{Fault: fault, Line: line, Seq: seq, Detail: fmt.Sprintf(format, args...)})
}

func (v *verifier) check(number int64, line []byte) error {
	if len(v.Problems) >= maxProblems || len(v.open) > maxOpenRuns {
		v.finishRuns()
		return errEnough
	}
	version, run, kind, headOK := head(line)
	fields, own, prev, tailOK := unchain(line)
	next := v.last.seq + v.doubt + 1
	switch {
	case !tailOK && (bytes.HasPrefix(line, []byte(linePrefix)) || bytes.HasPrefix([]byte(linePrefix), line)) && !jsontext.Value(line).IsValid(jsonio.Tolerant):
		v.report(CutOff, number, next, "record %d is incomplete, as after a crash in the middle of a write", next)
		v.doubt++
		return nil
	case !tailOK || !headOK || hashOf(line) != own.hash:
		v.report(Edited, number, next, "record %d does not match its hash", next)
		v.doubt++
		if Type(kind) == TypeSeal {
			delete(v.open, string(run))
		}
		return nil
	case version > formatVersion:
		return newerFormat(number, version)
	}
	v.Records++
	v.checkOrder(number, own, prev)
	v.checkRun(number, run, Type(kind), fields, own, prev)
	return nil
}

func (v *verifier) checkOrder(number int64, own, prev link) {
	switch first := v.last.seq + v.doubt + 1; {
	case own.seq <= v.last.seq:
		v.checkLate(number, own.seq)
		return
	case own.seq > first:
		v.Problems = append(v.Problems, dropped(number, first, own.seq-1))
	case prev.seq == v.last.seq && prev != v.last:
		v.report(Edited, number, prev.seq, "record %d is not the one that record %d was chained to", prev.seq, own.seq)
	}
	v.last, v.doubt = own, 0
}

func dropped(line, first, last int64) Problem {
	detail := fmt.Sprintf("records %d to %d are missing", first, last)
	if first == last {
		detail = fmt.Sprintf("record %d is missing", first)
	}
	return Problem{Fault: Dropped, Line: line, Seq: first, Detail: detail, last: last}
}

// checkLate explains a record that comes after a higher one: it was thought dropped, or is a copy.
func (v *verifier) checkLate(number, seq int64) {
	i := slices.IndexFunc(v.Problems, func(p Problem) bool { return p.Fault == Dropped && p.Seq <= seq && seq <= p.last })
	if i < 0 {
		v.report(Inserted, number, seq, "there already is a record %d", seq)
		return
	}
	gap := v.Problems[i]
	var left []Problem
	if gap.Seq < seq {
		left = append(left, dropped(gap.Line, gap.Seq, seq-1))
	}
	if seq < gap.last {
		left = append(left, dropped(gap.Line, seq+1, gap.last))
	}
	v.Problems = slices.Replace(v.Problems, i, i+1, left...)
	if n := len(v.Problems) - 1; n >= 0 && v.Problems[n].Fault == Reordered && v.Problems[n].last == seq-1 {
		v.Problems[n].last = seq
		v.Problems[n].Detail = fmt.Sprintf("records %d to %d come after record %d", v.Problems[n].Seq, seq, v.last.seq)
		return
	}
	v.report(Reordered, number, seq, "record %d comes after record %d", seq, v.last.seq)
	v.Problems[len(v.Problems)-1].last = seq
}

// broken reports whether the chain has a fault already, which would explain any fault of a run.
func (v *verifier) broken() bool {
	return slices.ContainsFunc(v.Problems, func(p Problem) bool { return p.Fault != WrongKey && p.Fault != Unsealed })
}

func (v *verifier) checkRun(number int64, name []byte, kind Type, fields []byte, own, prev link) {
	run := v.open[string(name)]
	if run == nil {
		if kind != TypeStart && !v.broken() {
			v.report(Inserted, number, own.seq, "record %d belongs to no run that is open", own.seq)
		}
		run = new(openRun)
		v.open[string(name)] = run
		v.Runs++
	}
	if kind == TypeSeal {
		v.checkSeal(number, fields, prev, run.digest)
		delete(v.open, string(name))
		return
	}
	run.digest, run.line, run.seq = run.digest.with(own), number, own.seq
}

func (v *verifier) checkSeal(number int64, fields []byte, prev link, sum digest) {
	seq := prev.seq + 1
	signed, encoded, _ := bytes.Cut(fields, []byte(signatureKey))
	signature, badSignature := base64.StdEncoding.Strict().DecodeString(string(bytes.TrimSuffix(encoded, []byte(`"`))))
	var seal Record
	badFields := json.Unmarshal(append(slices.Clip(signed), '}'), &seal)
	key, badKey := ParsePublicKey(seal.Key)
	switch {
	case cmp.Or(badSignature, badFields, badKey) != nil || !ed25519.Verify(key, sealed(signed, prev), signature):
		v.report(BadSeal, number, seq, "the signature does not match: records up to %d were rewritten", seq)
	case seal.Digest != hex.EncodeToString(sum[:]) && !v.broken():
		v.report(BadSeal, number, seq, "records of run %s were rewritten while it ran", seal.Run)
	case !slices.ContainsFunc(v.trusted, func(k ed25519.PublicKey) bool { return k.Equal(key) }):
		detail := "sealed by " + FormatKey(key) + "; if you know that key to be the right one, pass it with --key"
		if !slices.ContainsFunc(v.Problems, func(p Problem) bool { return p.Detail == detail }) {
			v.report(WrongKey, number, seq, "%s", detail)
		}
	case !slices.Contains(v.Keys, FormatKey(key)):
		v.Keys = append(v.Keys, FormatKey(key))
	}
}

func (v *verifier) finish() {
	if v.Records == 0 && v.Intact() {
		v.report(Unsealed, 1, 0, "the log is empty")
	}
	v.finishRuns()
}

func (v *verifier) finishRuns() {
	// Moving or copying a record out of its run would make that run look open.
	if slices.ContainsFunc(v.Problems, func(p Problem) bool { return p.Fault == Reordered || p.Fault == Inserted }) {
		return
	}
	names := slices.SortedFunc(maps.Keys(v.open), func(a, b string) int { return cmp.Compare(v.open[a].line, v.open[b].line) })
	for _, name := range names[:min(len(names), max(maxProblems-len(v.Problems), 0))] {
		run := v.open[name]
		v.report(Unsealed, run.line, run.seq,
			"run %s has no seal after record %d: belay crashed or is still running, or the log was cut off there", name, run.seq)
	}
}

func count(n int64, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
