package slash

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/belay-agent/belay/internal/config"
	"github.com/belay-agent/belay/internal/doctor"
	"github.com/belay-agent/belay/internal/setup"
	"github.com/belay-agent/belay/internal/words"
	"github.com/belay-agent/belay/providers"
)

func (j *job) model() error {
	name := j.args
	if name == "" {
		menu := j.modelMenu()
		if j.ctx.Err() != nil {
			return j.ctx.Err()
		}
		i, chosen := j.front.Pick(j.ctx, menu)
		if !chosen {
			return nil
		}
		name = menu.Rows[i].Key
	}
	m, err := j.SetModel(j.ctx, name)
	if err != nil {
		return err
	}
	return j.say("The model is %s, from %s.", m.ID, j.Status().Provider)
}

// modelMenu lists the provider's models, or the one in use if it has no list, and then the other providers.
func (j *job) modelMenu() Menu {
	now := j.Status()
	menu := Menu{Title: "Models of " + now.Provider}
	models, err := j.Models(j.ctx)
	if err != nil && j.ctx.Err() == nil {
		j.front.Show(Page{Body: "There is no list of models, but /model NAME takes any: " + err.Error()})
	}
	if menu.Start = slices.IndexFunc(models, func(m providers.Model) bool { return m.ID == now.Model.ID }); menu.Start < 0 {
		models, menu.Start = append([]providers.Model{now.Model}, models...), 0
	}
	for _, m := range models {
		menu.Rows = append(menu.Rows, Row{m.ID, aboutModel(m)})
	}
	for _, provider := range j.Config.ProviderNames() {
		if provider != now.Provider {
			menu.Rows = append(menu.Rows, Row{provider, "Another provider"})
		}
	}
	return menu
}

func aboutModel(m providers.Model) string {
	var parts []string
	if m.Name != "" && m.Name != m.ID {
		parts = append(parts, m.Name)
	}
	if m.Window > 0 && !m.Guessed {
		parts = append(parts, words.Tokens(m.Window)+" context")
	}
	return strings.Join(parts, " · ")
}

func (j *job) thinking() error {
	on := !j.Status().Thinking
	switch j.args {
	case "":
	case "on", "off":
		on = j.args == "on"
	case "show", "hide":
		j.front.ShowThinking(j.args == "show")
		return j.say("belay will %s the model's reasoning.", j.args)
	default:
		return j.misused()
	}
	j.SetThinking(on)
	return j.say("Thinking is %s.", onOff(on))
}

func onOff(on bool) string {
	if on {
		return "on"
	}
	return "off"
}

func usage(u providers.Usage) string {
	text := words.Tokens(u.Prompt()) + " in"
	if u.CacheRead > 0 {
		text += " (" + words.Tokens(u.CacheRead) + " cached)"
	}
	text += ", " + words.Tokens(u.Output) + " out"
	if u.Priced {
		text += ", about " + words.Dollars(u.Cost)
	}
	return text
}

func (j *job) cost() error {
	s := j.Status()
	page := Page{Title: "Tokens and cost", Rows: []Row{
		{"Last prompt", usage(s.Turn.Usage)}, {"This run", usage(s.Run.Usage)}, {"This session", usage(s.Session.Usage)},
	}}
	if s.Run.Usage.Unpriced() {
		page.Body = "The price of a model that was used is not known."
	}
	return j.show(page)
}

func (j *job) stats() error {
	s := j.Status()
	return j.show(Page{Title: "This run", Rows: []Row{
		{"Turns", fmt.Sprint(s.Run.Turns)}, {"Calls", fmt.Sprint(s.Run.Calls)},
		{"Time", words.Duration(time.Since(s.Started))}, {"Tokens", usage(s.Run.Usage)},
	}})
}

func (j *job) status() error {
	s := j.Status()
	return j.show(Page{Title: "belay " + s.Version, Rows: filled([]Row{
		{"Model", s.Model.ID}, {"Provider", s.Provider}, {"Thinking", onOff(s.Thinking)}, {"Context", contextUse(s)},
		{"Workspace", j.path(j.Workspace)}, {"Folder", j.path(s.Dir)}, {"Mode", words.Mode(s.Mode, s.ActsAs)},
		{"Sandbox", s.Sandbox.Name + ": " + s.Sandbox.Detail}, {"Session", s.Session.ID}, {"Settings", j.path(j.Config.SettingsFile)},
	})})
}

func (j *job) setup() error {
	// Flags that name a provider would be taken for the answers.
	flags := config.Flags{Settings: j.Flags.Settings, Tools: j.Flags.Tools, UI: j.Flags.UI}
	err := j.front.Outside(j.ctx, func() error {
		fmt.Println("Ctrl+D leaves setup, and saves nothing.")
		return setup.Run(j.ctx, setup.Options{Flags: flags, In: os.Stdin, Out: os.Stdout})
	})
	if errors.Is(err, setup.ErrNoAnswer) {
		return j.say("Nothing was saved.")
	} else if err != nil {
		return err
	}
	if err := j.Reconnect(); err != nil {
		return err
	}
	s := j.Status()
	return j.say("Saved. The model is %s, from %s.", s.Model.ID, s.Provider)
}

func (j *job) doctor() error {
	page := Page{Title: "Doctor"}
	endpoint := j.Endpoint()
	for _, c := range doctor.Run(j.ctx, doctor.Options{Flags: j.Flags, Dir: j.Dir, Endpoint: &endpoint}) {
		page.Rows = append(page.Rows, Row{fmt.Sprintf("%-4s %s", c.Status, c.Name), strings.TrimSpace(c.Detail + "\n" + c.Cure)})
	}
	return j.show(page)
}
