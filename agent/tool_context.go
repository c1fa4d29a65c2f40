package agent

import (
	"cmp"
	"context"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"strings"

	"github.com/belay-agent/belay/agent/gate"
	"github.com/belay-agent/belay/agent/session"
	"github.com/belay-agent/belay/policy/call"
	"github.com/belay-agent/belay/providers"
)

func (a *Agent) contextTool() gate.Tool {
	return gate.Tool{Run: a.changeContext, Serial: true, Spec: providers.Tool{
		Name: "Context",
		Description: "Manage your view of this conversation; files are untouched. list: the blocks and their ids. open: show a block whole. " +
			"pin: never compact it. archive, remove, restore: take it out of view, or back. branch: begin a side task named by text. " +
			"return: end it, keeping only the summary in text.",
		Schema: jsontext.Value(`{"type":"object","properties":{"action":{"type":"string"},"id":{"type":"integer"},"text":{"type":"string"}},"required":["action"]}`),
	}}
}

func (a *Agent) changeContext(ctx context.Context, use gate.Use) (gate.Output, error) {
	args := use.Call.Args.(*call.Context)
	switch args.Action {
	case "list":
		return gate.Output{Text: a.outline()}, nil
	case "open":
		b, err := a.session.Block(args.ID)
		if err != nil {
			return gate.Output{}, err
		}
		return gate.Output{Text: b.Transcript(0)}, nil
	}
	change, err := a.viewChange(ctx, *args)
	if err != nil {
		return gate.Output{}, err
	}
	// A model that could drop the user's words could talk itself out of them.
	if b, err := a.session.Block(args.ID); err == nil && b.Entry.Kind == session.KindPrompt && (args.Action == "remove" || args.Action == "archive") {
		return gate.Output{}, errors.New("only the user can take their own message out of view")
	}
	if args.Action == "return" && len(a.deferred) > 0 {
		return gate.Output{}, errors.New("send return as the only Context call of its turn")
	}
	a.deferred = append(a.deferred, change)
	return gate.Output{Text: "Done."}, nil
}

// ChangeView pins, archives, removes or restores a block, or begins or ends a side task, for the user.
func (a *Agent) ChangeView(ctx context.Context, args call.Context) error {
	change, err := a.viewChange(ctx, args)
	if err != nil {
		return err
	}
	return change()
}

func (a *Agent) viewChange(ctx context.Context, args call.Context) (func() error, error) {
	text := a.Gate.Redact(args.Text)
	switch kind := session.Kind(args.Action); kind {
	case session.KindPin, session.KindArchive, session.KindRemove, session.KindRestore:
		_, err := a.session.Block(args.ID)
		return func() error { return a.session.Mark(kind, args.ID) }, err
	case session.KindBranch:
		return func() error { return a.session.Branch(cmp.Or(text, "side task")) }, nil
	case session.KindReturn:
		depth := len(a.session.Branches())
		if depth == 0 {
			return nil, session.ErrNoBranch
		}
		var err error
		if text == "" {
			text, err = a.summariseBranch(ctx, depth)
		}
		return func() error { return a.session.Return(text, a.memoryLimit(a.Models.pick(ctx, false))) }, err
	}
	return nil, fmt.Errorf("%q is no action; use list, open, pin, archive, remove, restore, branch or return", args.Action)
}

func (a *Agent) summariseBranch(ctx context.Context, depth int) (string, error) {
	var transcript strings.Builder
	for _, b := range a.session.Blocks() {
		if b.Depth == depth {
			transcript.WriteString(b.Transcript(1500))
		}
	}
	return a.Digest(ctx, summaryPrompt, "Transcript:\n"+transcript.String())
}

// outline lists the newest blocks, a line each.
func (a *Agent) outline() string {
	const most = 300
	blocks := a.session.Blocks()
	var text strings.Builder
	for _, b := range blocks[max(len(blocks)-most, 0):] {
		fmt.Fprintf(&text, "%d %s, %d bytes: %s\n", b.Entry.ID, b.State, b.Size, b.Label())
	}
	return text.String()
}
