package slash

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/belay-agent/belay/agent/event"
	"github.com/belay-agent/belay/agent/session"
	"github.com/belay-agent/belay/internal/words"
	"github.com/belay-agent/belay/policy/call"
)

const timeLayout = "Jan _2 15:04"

func (j *job) clear() error {
	if err := j.Clear(); err != nil {
		return err
	}
	return j.say("This is a new session. /resume returns to an earlier one.")
}

func (j *job) session() error {
	s := j.Status()
	return j.show(Page{Title: "Session", Rows: filled([]Row{
		{"Id", s.Session.ID}, {"Name", s.Session.Name}, {"Title", s.Session.Title},
		{"Messages", fmt.Sprint(s.Session.Messages)}, {"File", j.path(s.SessionFile)},
	})})
}

// filled leaves out the rows that have no value.
func filled(rows []Row) []Row {
	return slices.DeleteFunc(rows, func(r Row) bool { return r.Value == "" })
}

func sessionRows(list []session.Info) []Row {
	var rows []Row
	for _, s := range list {
		about := fmt.Sprintf("%s  %s (%s)", s.Updated.Format(timeLayout), s.Title, words.Count(s.Messages, "message"))
		rows = append(rows, Row{cmp.Or(s.Name, s.ID), about})
	}
	return rows
}

func (j *job) sessions() error {
	list, err := j.Sessions()
	if err != nil {
		return err
	}
	return j.list("Sessions", sessionRows(list), "This project has no sessions yet.")
}

func (j *job) resume() error {
	if j.args != "" {
		return j.Resume(j.args)
	}
	list, err := j.Sessions()
	if err != nil {
		return err
	}
	current := j.Status().Session.ID
	if list = slices.DeleteFunc(list, func(s session.Info) bool { return s.ID == current }); len(list) == 0 {
		return j.say("This project has no other session.")
	}
	if i, chosen := j.front.Pick(j.ctx, Menu{Title: "Resume a session", Rows: sessionRows(list)}); chosen {
		return j.Resume(list[i].ID)
	}
	return nil
}

func (j *job) save() error {
	if err := j.Save(j.args); err != nil {
		return err
	}
	s := j.Status().Session
	return j.say("Saved as %s.", cmp.Or(s.Name, s.ID))
}

func (j *job) savePlanning() error {
	name, err := j.SavePlanning()
	if err != nil {
		return err
	}
	return j.say("Wrote %s.", j.path(name))
}

func (j *job) undo() error { return j.report(j.Undo(j.ctx)) }
func (j *job) redo() error { return j.report(j.Redo(j.ctx)) }

func (j *job) rewind() error {
	var prompts []*session.Entry
	menu := Menu{Title: "Go back to just before"}
	for _, b := range slices.Backward(j.Session().Blocks()) {
		if b.Entry.Kind == session.KindPrompt {
			prompts = append(prompts, b.Entry)
			menu.Rows = append(menu.Rows, Row{b.Entry.Time.Local().Format(timeLayout), session.Headline(b.Entry.Text, 200)})
		}
	}
	if len(prompts) == 0 {
		return j.say("There is no prompt to go back to.")
	}
	i, chosen := j.front.Pick(j.ctx, menu)
	if !chosen {
		return nil
	}
	what, chosen := j.front.Pick(j.ctx, Menu{Title: "Return what?", Rows: []Row{
		{"both", "The files and the conversation"}, {"files", "Keep the conversation"}, {"conversation", "Keep the files"},
	}})
	if !chosen {
		return nil
	}
	files, talk := what != 2, what != 1
	err := j.report(j.Rewind(j.ctx, prompts[i].ID, files, talk))
	if err == nil && talk {
		j.front.Insert(prompts[i].Text)
	}
	return err
}

func (j *job) diff() error {
	diff, err := j.Diff()
	switch {
	case err != nil:
		return err
	case diff == "":
		return j.say("No file has been changed.")
	}
	return j.show(Page{Body: diff, Syntax: event.Diff})
}

func (j *job) refresh() error {
	stale := j.Refresh()
	if len(stale) == 0 {
		return j.say("No file has changed since the model read it.")
	}
	for i, path := range stale {
		stale[i] = j.path(path)
	}
	return j.show(Page{Title: "To be read again", Body: strings.Join(stale, "\n")})
}

func (j *job) todos() error { return j.show(TodoPage(j.Session().Todos())) }

// TodoPage shows a task list.
func TodoPage(todos []call.Todo) Page {
	if len(todos) == 0 {
		return Page{Body: "The task list is empty."}
	}
	var rows []Row
	for _, todo := range todos {
		rows = append(rows, Row{strings.ReplaceAll(cmp.Or(todo.Status, "pending"), "_", " "), todo.Content})
	}
	return Page{Title: "Tasks", Rows: rows}
}
