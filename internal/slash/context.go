package slash

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/belay-agent/belay/agent/event"
	"github.com/belay-agent/belay/agent/session"
	"github.com/belay-agent/belay/internal/app"
	"github.com/belay-agent/belay/internal/words"
	"github.com/belay-agent/belay/policy/call"
)

const bytesPerToken = 4

func (j *job) compact() error {
	if err := j.Compact(j.ctx, j.args); err != nil {
		return err
	}
	return j.say("Compacted to %s. /memory shows the summary.", contextUse(j.Status()))
}

func (j *job) memory() error {
	summary, facts := j.Session().Memory()
	if summary+facts == "" {
		return j.say("There is no summary yet: the conversation has not been compacted.")
	}
	return j.show(Page{Title: "Memory", Body: summary + "\n\n" + facts, Syntax: event.Markdown})
}

func blockActions() []Row {
	return []Row{
		{"show", "Read all of it"},
		{"pin", "Never fold or summarise it"},
		{"archive", "Leave one line of it in view"},
		{"remove", "Take it out of view"},
		{"restore", "Put all of it back in view"},
	}
}

func (j *job) context() error {
	action, rest := word(j.args)
	switch {
	case action == "":
		return j.browse()
	case action == "list":
		return j.list(j.contextTitle(), blockRows(j.Session().Blocks()), "The conversation is empty.")
	case action == "branch", action == "return":
		return j.changeView(call.Context{Action: action, Text: rest})
	case slices.ContainsFunc(blockActions(), func(r Row) bool { return r.Key == action }):
		if id, err := strconv.Atoi(strings.TrimPrefix(rest, "#")); err == nil {
			return j.actOnBlock(action, id)
		}
	}
	return errors.New("usage: /context [list], /context show|pin|archive|remove|restore ID, /context branch TASK, /context return [SUMMARY]")
}

func (j *job) contextTitle() string { return "Context: " + contextUse(j.Status()) }

func contextUse(s app.Status) string {
	if s.Model.Window == 0 {
		return words.Tokens(s.Context) + " tokens"
	}
	return fmt.Sprintf("%s of %s tokens (%d%%)", words.Tokens(s.Context), words.Tokens(s.Model.Window), 100*s.Context/s.Model.Window)
}

func blockRows(blocks []session.Block) []Row {
	var rows []Row
	for _, b := range blocks {
		state := string(b.State)
		switch {
		case b.State != session.Shown:
		case b.Folded:
			state = "folded"
		default:
			state = words.Tokens(b.Size/bytesPerToken) + " tokens"
		}
		rows = append(rows, Row{fmt.Sprintf("#%-4d %s", b.Entry.ID, state), strings.Repeat("│ ", b.Depth) + b.Label()})
	}
	return rows
}

func (j *job) browse() error {
	blocks := j.Session().Blocks()
	if len(blocks) == 0 {
		return j.say("The conversation is empty.")
	}
	at, chosen := j.front.Pick(j.ctx, Menu{Title: j.contextTitle(), Rows: blockRows(blocks), Start: len(blocks) - 1})
	if !chosen {
		return nil
	}
	action, chosen := j.front.Pick(j.ctx, Menu{Title: blocks[at].Label(), Rows: blockActions()})
	if !chosen {
		return j.browse()
	}
	return j.actOnBlock(blockActions()[action].Key, blocks[at].Entry.ID)
}

func (j *job) actOnBlock(action string, id int) error {
	if action != "show" {
		return j.changeView(call.Context{Action: action, ID: id})
	}
	b, err := j.Session().Block(id)
	if err != nil {
		return err
	}
	return j.show(Page{Title: fmt.Sprintf("#%d", id), Body: b.Transcript(0)})
}

func (j *job) changeView(change call.Context) error {
	if err := j.front.Turn(j.ctx, func(ctx context.Context) error { return j.ChangeView(ctx, change) }); err != nil {
		return err
	}
	switch change.Action {
	case "branch":
		return j.say("A side task has begun. /context return ends it, and keeps only a summary.")
	case "return":
		return j.say("Back from the side task.")
	}
	done := map[string]string{"pin": "pinned", "archive": "archived", "remove": "out of view", "restore": "back in view"}
	return j.say("#%d is %s.", change.ID, done[change.Action])
}
