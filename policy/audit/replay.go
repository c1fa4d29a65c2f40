package audit

import (
	"context"
	"crypto/sha256"
	"encoding/json/jsontext"
	"fmt"
	"io"

	"github.com/belay-agent/belay/internal/plain"
	"github.com/belay-agent/belay/policy"
)

// maxRemembered bounds the verdicts that Replay keeps for inputs that recur.
const maxRemembered = 20_000

// Judge judges a recorded input again.
type Judge func(ctx context.Context, input jsontext.Value) (policy.Verdict, error)

// Replayed counts what Replay found.
type Replayed struct {
	Judged, Changed int64
	// Skipped calls never reached the policy: their arguments were not valid, or a hook stopped them.
	Skipped int64
}

func (r Replayed) String() string {
	text := fmt.Sprintf("%d of %s changed", r.Changed, count(r.Judged, "verdict"))
	if r.Skipped > 0 {
		text += "; " + count(r.Skipped, "call") + " never reached the policy"
	}
	return text
}

// Replay judges each recorded input again, and writes every verdict that comes out differently.
func (s Source) Replay(ctx context.Context, w io.Writer, judge Judge) (Replayed, error) {
	type answer struct {
		decision policy.Decision
		why      string
	}
	var total Replayed
	known := map[[sha256.Size]byte]answer{}
	err := s.Each(func(e *Entry) error {
		if len(e.Input) == 0 {
			total.Skipped++
			return nil
		}
		key := sha256.Sum256(e.Input)
		now, ok := known[key]
		if !ok {
			v, err := judge(ctx, e.Input)
			if err != nil {
				return fmt.Errorf("%s: record %d: %w", e.Path, e.Seq, err)
			}
			if now = (answer{decisionOf(v), explain(v.Rules, v.Reason)}); len(known) == maxRemembered {
				clear(known)
			}
			known[key] = now
		}
		if total.Judged++; now.decision == e.Decision {
			return ctx.Err()
		}
		total.Changed++
		where := fmt.Sprint("record ", e.Seq)
		if len(s.Paths) > 1 {
			where += " of " + e.Path
		}
		_, err := fmt.Fprintf(w, "%s -> %s  %s\n    was: %s\n    now: %s\n    %s\n", plain.Line(string(e.Decision)), now.decision,
			plain.Line(e.actor()+" "+e.Subject()), plain.Line(e.why()), plain.Line(now.why), plain.Line(where+", in mode "+string(e.Mode)))
		return err
	}, TypeDecision, TypeHost)
	return total, err
}

// decisionOf spells out that whatever is neither an allow nor an ask denies.
func decisionOf(v policy.Verdict) policy.Decision {
	if v.Decision == policy.Allow || v.Decision == policy.Ask {
		return v.Decision
	}
	return policy.Deny
}
