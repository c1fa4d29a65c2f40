package audit

import (
	"bytes"
	"cmp"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/belay-agent/belay/internal/jsonio"
	"github.com/belay-agent/belay/internal/redact"
)

const (
	// maxContent bounds each string in a call's arguments, such as a file's content. A command is
	// the very thing that was judged, so it gets maxCommand.
	maxContent = 4 << 10
	maxCommand = 1 << 20
	maxChanged = 200
	maxLine    = 64 << 20

	signatureKey = `,"signature":"`
)

// Options configure a Log.
type Options struct {
	// Home is $BELAY_HOME, which holds the installation's key and, by default, the log.
	Home string
	// Path names a file to append to, which other processes may be writing too.
	Path string
	// Key is a private key in PEM to seal with, in place of the installation's.
	Key string
	// Session, Workspace and Version, which is belay's, go into the first record.
	Session, Workspace, Version string
	// Redact is applied to every string in a record.
	Redact func(string) string
}

// Log is one run's part of an audit log. It is safe for concurrent use. When a method fails, the
// record is not in the log, and the caller must not go ahead.
type Log struct {
	opts Options
	run  string
	key  ed25519.PrivateKey

	mu   sync.Mutex
	file *file
	// start is the run's first record, until that could be written.
	start  []byte
	digest digest
}

// Dir is the folder in $BELAY_HOME that holds the logs.
func Dir(home string) string { return filepath.Join(home, "audit") }

// Open starts a run.
func Open(opts Options) (*Log, error) {
	var id [8]byte
	rand.Read(id[:])
	l := &Log{opts: opts, run: hex.EncodeToString(id[:])}
	var err error
	if opts.Key != "" {
		if l.key, err = ParsePrivateKey(opts.Key); err != nil {
			return nil, fmt.Errorf("%s: %w", KeyVariable, err)
		}
	}
	if l.start, err = l.encode(Record{Type: TypeStart, Session: opts.Session, Workspace: opts.Workspace, Release: opts.Version}); err != nil {
		return nil, err
	}
	if opts.Path != "" && planted(opts.Path, opts.Workspace) {
		return nil, fmt.Errorf("the audit log %s leads through a symlink that the project controls; name its real path", opts.Path)
	}
	name := time.Now().UTC().Format("20060102-150405.000-") + l.run + ".jsonl"
	if l.file, err = openFile(cmp.Or(opts.Path, filepath.Join(Dir(opts.Home), name))); err != nil {
		return nil, fmt.Errorf("open the audit log: %w; $BELAY_HOME and --audit-log must name places that can be written", err)
	}
	// With a full disk one can still talk to the model. The first call reports the error.
	_ = l.append(nil)
	return l, nil
}

// Path is the log's absolute path.
func (l *Log) Path() string { return l.file.path }

// Decision records a judged call.
func (l *Log) Decision(d Decision) error {
	r := judged(TypeDecision, d)
	r.Tool, r.Args = d.Call.Tool, l.arguments(d.Call.Tool, d.Call.Input)
	return l.write(r)
}

// Host records the verdict on a host, given as host:port, that the call d.Call asked for as it ran.
func (l *Log) Host(host string, d Decision) error {
	r := judged(TypeHost, d)
	r.Host, r.Grant = host, nil
	return l.write(r)
}

// Outcome records how a call ended.
func (l *Log) Outcome(o Outcome) error {
	listed := min(len(o.Changed), maxChanged)
	return l.write(Record{
		Type: TypeOutcome, ID: o.ID, Exit: &o.Exit, Failed: o.Failed, Millis: o.Duration.Milliseconds(),
		Hosts: o.Hosts, Refusals: o.Refusals, Changed: o.Changed[:listed], MoreChanged: len(o.Changed) - listed,
	})
}

// Event records what a hook or an MCP server did.
func (l *Log) Event(e Event) error {
	return l.write(Record{Type: TypeEvent, ID: e.ID, Kind: e.Kind, Name: e.Name, Note: l.bound(e.Note, maxContent)})
}

// Change records a change of mode, trust or policy.
func (l *Log) Change(c Change) error {
	return l.write(Record{Type: TypeChange, Name: c.Setting, From: c.From, To: c.To, Approver: c.By, Policy: c.Policy, Commit: c.Commit})
}

// Close seals the run. Later records fail, and later calls of Close do nothing.
func (l *Log) Close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.file.closed {
		return nil
	}
	if err := errors.Join(l.seal(), l.file.close()); err != nil {
		return fmt.Errorf("seal the audit log: %w", err)
	}
	return nil
}

func (l *Log) seal() (err error) {
	if l.key == nil {
		if l.key, err = InstallationKey(l.opts.Home); err != nil {
			return err
		}
	}
	return l.append(func(last link, sum digest) []byte {
		fields := fmt.Appendf(l.header(TypeSeal), `,"key":%q,"digest":"%x"`, FormatKey(PublicKey(l.key)), sum[:])
		signature := ed25519.Sign(l.key, sealed(fields, last))
		return append(base64.StdEncoding.AppendEncode(append(fields, signatureKey...), signature), '"')
	})
}

func judged(kind Type, d Decision) Record {
	v := d.Verdict
	r := Record{
		Type: kind, ID: d.Call.ID, Agent: d.Agent, Mode: d.Mode, Decision: decisionOf(v), Level: v.Level, Reason: v.Reason,
		Rules: v.Rules, Suggest: v.Suggest, Approver: cmp.Or(d.Approver, ByPolicy), Runs: &d.Runs, Remembered: d.Remembered,
		Note: d.Note, Sandbox: d.Sandbox, Policy: d.Policy, Input: v.Input,
	}
	if d.Runs {
		r.Grant = &v.Grant
	}
	return r
}

// arguments bounds a call's input. What is not JSON, or has two readings, is kept as a string.
func (l *Log) arguments(tool string, input jsontext.Value) jsontext.Value {
	if !input.IsValid() {
		input = jsonio.Quote(string(input))
	}
	limit := maxContent
	if tool == "Bash" {
		limit = maxCommand
	}
	return redact.MapStrings(input, func(s string) string { return l.bound(s, limit) })
}

// bound shortens s to its start, its length and its hash. It redacts first, so as to cut no secret in two.
func (l *Log) bound(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	safe := l.opts.Redact(s)
	start := strings.ToValidUTF8(safe[:min(len(safe), limit)], "")
	return fmt.Sprintf("%s… [%d bytes, sha256:%x]", start, len(s), sha256.Sum256([]byte(s)))
}

func (l *Log) header(kind Type) []byte {
	now := time.Now().UTC().Format("2006-01-02T15:04:05.000Z")
	return fmt.Appendf(nil, `%s%d,"run":%q,"type":%q,"time":%q`, linePrefix, formatVersion, l.run, kind, now)
}

// encode returns a record's fields, ready for the chain. Redaction can't touch the header.
func (l *Log) encode(r Record) ([]byte, error) {
	kind := r.Type
	r.Type = ""
	body, err := jsonio.Marshal(r)
	if err != nil {
		return nil, err
	}
	fields := l.header(kind)
	if rest := body[1 : len(body)-1]; len(rest) > 0 {
		fields = append(append(fields, ','), redact.MapStrings(bytes.ToValidUTF8(rest, []byte("\uFFFD")), l.opts.Redact)...)
	}
	if len(fields) > maxLine/2 {
		return nil, fmt.Errorf("the record has %d bytes, over the limit of %d", len(fields), maxLine/2)
	}
	return fields, nil
}

func (l *Log) write(r Record) error {
	fields, err := l.encode(r)
	if err == nil {
		l.mu.Lock()
		err = l.append(func(link, digest) []byte { return fields })
		l.mu.Unlock()
	}
	if err != nil {
		return fmt.Errorf("write the audit log: %w", err)
	}
	return nil
}

// append writes the start record if that is still due, and then the record that next returns, if any.
func (l *Log) append(next func(last link, sum digest) (fields []byte)) error {
	sum := l.digest
	err := l.file.append(func(out []byte, last link) ([]byte, link) {
		if l.start != nil {
			out, last = chain(out, l.start, last)
			sum = sum.with(last)
		}
		if next != nil {
			out, last = chain(out, next(last, sum), last)
			sum = sum.with(last)
		}
		return out, last
	})
	if err == nil {
		l.start, l.digest = nil, sum
	}
	return err
}
