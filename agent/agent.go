// Package agent is the loop: stream a reply, pass its calls through the gate, return the results,
// repeat. It reports through events and knows no front end.
package agent

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/belay-agent/belay/agent/event"
	"github.com/belay-agent/belay/agent/gate"
	"github.com/belay-agent/belay/agent/hooks"
	"github.com/belay-agent/belay/agent/instructions"
	"github.com/belay-agent/belay/agent/session"
	"github.com/belay-agent/belay/policy"
	"github.com/belay-agent/belay/providers"
)

// Config is what an agent shares with its sub-agents.
type Config struct {
	Gate    *gate.Gate
	Models  *Models
	Library *instructions.Library
	Budget  *Budget
	Emit    event.Sink
	System  string
	Dir     string
	// NoToolUse sets the tool choice to none.
	NoToolUse bool
	// CompactAt is the share of the window, or above 1 the tokens, at which the view is made smaller.
	// KeepRecent is how many blocks then stay word for word.
	CompactAt  float64
	KeepRecent int
}

// Agent carries one conversation. Only one of its methods may run at a time, but for Context.
type Agent struct {
	Config
	session  *session.Session
	caller   *gate.Caller
	parent   *Agent
	gauge    gauge
	crowding crowding
	plan     planFile

	toldDate string
	// deferred are changes of view that wait until every call of the turn has its result.
	deferred []func() error
}

// ErrBlocked is wrapped by the error of a prompt that a hook refused.
var ErrBlocked = errors.New("a hook blocked the prompt")

// New makes the main agent of a session.
func New(cfg Config, s *session.Session) *Agent {
	a := &Agent{Config: cfg, session: s}
	a.caller = cfg.Gate.Caller(gate.Identity{Conversation: a, Dir: cfg.Dir, Emit: a.emit})
	a.caller.Tools = []gate.Tool{a.todoTool(), a.planTool(), a.taskTool(), a.contextTool()}
	a.addSkillTool()
	return a
}

func (a *Agent) emit(body event.Body) { a.Emit(event.Event{Body: body}) }

// Session is the stored conversation.
func (a *Agent) Session() *session.Session { return a.session }

// Caller is the agent as the gate knows it.
func (a *Agent) Caller() *gate.Caller { return a.caller }

// Prompt is a message from the user.
type Prompt struct {
	// Typed is what the user wrote, and Text what the model is sent.
	Typed, Text string
	Images      []providers.Image
	// Notes are belay's own additions.
	Notes []string
}

// Prompt adds p to the conversation and works on it until the model stops, a limit is reached or
// ctx ends. However it ends, every call has a result.
func (a *Agent) Prompt(ctx context.Context, p Prompt) error {
	a.Budget.newPrompt()
	hook := a.Gate.Fire(ctx, a.caller, hooks.Input{Event: hooks.UserPromptSubmit, Prompt: p.Text})
	if hook.Block {
		return fmt.Errorf("%w: %s", ErrBlocked, hook.Reason)
	}
	p.Notes = append(p.Notes, hook.Context...)
	err := a.addPrompt(p)
	if err == nil {
		err = a.session.Save("")
	}
	if err != nil {
		return err
	}
	_, err = a.loop(ctx)
	if a.Gate.Mode() == policy.Plan {
		a.keepPlan()
	}
	if saveErr := a.session.Save(""); err == nil {
		err = saveErr
	}
	return err
}

func (a *Agent) addPrompt(p Prompt) error {
	if today := time.Now().Format(time.DateOnly); today != a.toldDate {
		a.toldDate, p.Notes = today, append(p.Notes, "Today is "+today+".")
	}
	message := providers.UserText(a.Gate.Redact(p.Text))
	for _, image := range p.Images {
		message.Blocks = append(message.Blocks, providers.Block{Kind: providers.KindImage, Image: &image})
	}
	for _, note := range p.Notes {
		message.Blocks = append(message.Blocks, providers.Block{Kind: providers.KindText, Text: "\n" + session.Note(a.Gate.Redact(note))})
	}
	_, err := a.session.Append(session.Entry{Kind: session.KindPrompt, Message: &message, Text: a.Gate.Redact(p.Typed)})
	return err
}

// maxContinuations bounds how often one cut-off reply is taken up again.
const maxContinuations = 3

// loop returns the model's last words.
func (a *Agent) loop(ctx context.Context) (string, error) {
	var (
		answer        string
		repeats       repeats
		continuations int
		heldBack      bool
	)
	for {
		if err := a.Budget.takeTurn(ctx); err != nil {
			return answer, err
		}
		reply, err := a.ask(ctx, continuations > 0)
		if err != nil {
			return answer, err
		}
		if continuations == 0 {
			answer = ""
		}
		answer += reply.Message.Text()

		switch calls := reply.Message.Calls(); {
		case len(calls) > 0:
			continuations = 0
			err = a.runCalls(ctx, calls, &repeats)
		case reply.Stop == providers.StopPause:
		case reply.Stop == providers.StopLength && continuations < maxContinuations:
			continuations++
			err = a.note("Your reply was cut off at the length limit. Go on exactly where it stopped.")
		default:
			if reply.Stop == providers.StopLength {
				a.emit(event.Notice{Text: "The reply was cut off at the length limit; raise --max-tokens.", Warning: true})
			}
			objection, cut := a.objection(ctx, heldBack)
			if objection == "" {
				return answer, cut
			}
			continuations, heldBack = 0, true
			err = a.note(objection)
		}
		if err != nil {
			return answer, err
		}
	}
}

// objection is a Stop hook's reason why the work must go on, if it has one. A hook that was cut short
// has not agreed, so that is an error.
func (a *Agent) objection(ctx context.Context, again bool) (string, error) {
	if a.parent != nil {
		return "", nil
	}
	if hook := a.Gate.Fire(ctx, a.caller, hooks.Input{Event: hooks.Stop, StopHookActive: again}); hook.Block {
		return "The user's Stop hook says that the work is not finished: " + hook.Reason, nil
	}
	return "", context.Cause(ctx)
}

func (a *Agent) note(text string) error {
	_, err := a.session.Append(session.Entry{Kind: session.KindNote, Message: new(providers.UserText(session.Note(text)))})
	return err
}

// runCalls stores each result as it arrives, so that a crash loses none that was known.
func (a *Agent) runCalls(ctx context.Context, calls []providers.ToolCall, repeats *repeats) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	if err := a.Budget.takeCalls(len(calls)); err != nil {
		stop(err)
	}
	repeats.newTurn()
	a.Gate.Run(ctx, a.caller, calls, func(done gate.Done) {
		if err := errors.Join(done.Fatal, repeats.watch(&done.CallDone)); err != nil {
			stop(err)
		}
		outcome := session.Outcome{
			Result: done.Result, Decision: done.Verdict.Decision, Denied: done.Denied, Diff: done.Diff, Changed: done.Changed,
		}
		if done.Verdict.Decision != policy.Allow {
			outcome.Rule, outcome.Reason = done.Verdict.Rule(), done.Verdict.Reason
		}
		if _, err := a.session.Append(session.Entry{Kind: session.KindResult, Outcome: &outcome}); err != nil {
			stop(err)
		}
		a.emit(done.CallDone)
	})
	for _, change := range a.deferred {
		err := change()
		if err != nil {
			err = a.note("A Context call failed after all: " + err.Error())
		}
		if err != nil {
			stop(err)
		}
	}
	a.deferred = nil
	return context.Cause(ctx)
}

// root is the main agent, whose session outlives those of its sub-agents.
func (a *Agent) root() *Agent {
	if a.parent != nil {
		return a.parent.root()
	}
	return a
}

// Stored returns the id and the file of the session.
func (a *Agent) Stored() (id, path string) {
	s := a.root().session
	return s.Info().ID, s.Path()
}

// Tainted reports whether web or MCP content came in, here or in any other agent of the session.
func (a *Agent) Tainted() bool { return a.root().session.Tainted() }

// Taint records that web or MCP content is about to come in.
func (a *Agent) Taint() error {
	if a.Tainted() {
		return nil
	}
	_, err := a.root().session.Append(session.Entry{Kind: session.KindTaint})
	return err
}

// Rewind goes on from just before the prompt with this id.
func (a *Agent) Rewind(id int) error {
	a.toldDate = "" // that may no longer be in view
	return a.session.Rewind(id)
}
