// Package check shows verdicts without running anything: to a person, or as JSON lines.
package check

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/belay-agent/belay/policy"
	"github.com/belay-agent/belay/policy/call"
)

// maxLineSize bounds a line of input, in bytes. A longer one is denied.
const maxLineSize = 32 << 20

// Checker judges calls in the circumstances of Request, whose Call it fills in.
type Checker struct {
	Engine  *policy.Engine
	Request policy.Request
	// WithInput adds the policy's input to each line of JSON.
	WithInput bool
}

// Command judges a line of shell.
func (c Checker) Command(ctx context.Context, command string, unsandboxed bool) policy.Verdict {
	c.Request.Call = call.Call{Tool: "Bash", Args: &call.Bash{Command: command, Unsandboxed: unsandboxed}}
	return c.Engine.Judge(ctx, c.Request)
}

// Join makes a line of a command line's arguments. One argument is the line itself. Of several, those
// that hold a space were quoted when they were typed, and are quoted again.
func Join(args []string) string {
	words := slices.Clone(args)
	for i, word := range words {
		if len(args) > 1 && (word == "" || strings.ContainsAny(word, " \t\n")) {
			words[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(words, " ")
}

// Call judges a call of any tool. The tool Network, with the arguments host and port, stands for a
// connection through the proxy.
func (c Checker) Call(ctx context.Context, tool string, input json.RawMessage) policy.Verdict {
	if len(input) == 0 {
		input = json.RawMessage("{}")
	}
	if tool == "Network" {
		var to struct {
			Host string
			Port int
		}
		if err := json.Unmarshal(input, &to); err != nil || to.Host == "" {
			return refused(errors.New(`the arguments of Network are a host and a port, as in {"host":"example.com","port":443}`))
		}
		verdict, _ := c.Engine.JudgeHost(ctx, c.Request, to.Host, cmp.Or(to.Port, 443))
		return verdict
	}
	decoded, err := call.Decode("", tool, input)
	if err != nil {
		return refused(err)
	}
	c.Request.Call = decoded
	return c.Engine.Judge(ctx, c.Request)
}

func refused(err error) policy.Verdict {
	return policy.Verdict{
		Decision: policy.Deny, Level: policy.Blocked, Reason: "The call can't be judged: " + err.Error(),
		Rules: []policy.Match{{Rule: "builtin:invalid", Decision: policy.Deny}},
	}
}

// Lines answers each {"tool","input"} line with one line of JSON, as soon as it is read. A line that
// is no call is denied, so that answers and questions stay in step.
func (c Checker) Lines(ctx context.Context, in io.Reader, out io.Writer) error {
	reader := bufio.NewReader(in)
	for ctx.Err() == nil {
		line, err := readLine(reader)
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		if len(line) > 0 {
			if err := c.WriteJSON(out, c.line(ctx, line)); err != nil {
				return err
			}
		}
		if err != nil {
			return nil
		}
	}
	return ctx.Err()
}

// readLine returns the next line, trimmed, and cut once it is past maxLineSize.
func readLine(reader *bufio.Reader) ([]byte, error) {
	var line []byte
	for {
		part, err := reader.ReadSlice('\n')
		if len(line) <= maxLineSize {
			line = append(line, part...)
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			if len(line) > maxLineSize {
				return line, err
			}
			return bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\ufeff"))), err
		}
	}
}

func (c Checker) line(ctx context.Context, line []byte) policy.Verdict {
	if len(line) > maxLineSize {
		return refused(fmt.Errorf("the line is over the limit of %d MB", maxLineSize>>20))
	}
	var asked struct {
		Tool  string
		Input json.RawMessage
	}
	if err := json.Unmarshal(line, &asked); err != nil || asked.Tool == "" {
		return refused(errors.New(`each line must be a JSON object such as {"tool":"Bash","input":{"command":"ls"}}`))
	}
	return c.Call(ctx, asked.Tool, asked.Input)
}

// WriteJSON writes a verdict as one line.
func (c Checker) WriteJSON(out io.Writer, verdict policy.Verdict) error {
	line := struct {
		policy.Verdict
		Input json.RawMessage `json:"input,omitempty"`
	}{Verdict: verdict}
	if c.WithInput {
		line.Input = verdict.Input
	}
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(line)
}
