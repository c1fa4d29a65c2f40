package agent

import (
	"context"
	"encoding/json/jsontext"
	"fmt"

	"github.com/belay-agent/belay/agent/gate"
	"github.com/belay-agent/belay/agent/instructions"
	"github.com/belay-agent/belay/policy/call"
	"github.com/belay-agent/belay/providers"
)

// addSkillTool offers the skills by name and description; a body is loaded only when it is used.
func (a *Agent) addSkillTool() {
	if len(a.Library.Skills) == 0 {
		return
	}
	description := "Load a skill's instructions before doing the work that it describes. Skills:"
	for _, skill := range a.Library.Skills {
		description += fmt.Sprintf("\n- %s: %s", skill.Name, skill.Description)
	}
	a.caller.Tools = append(a.caller.Tools, gate.Tool{Run: a.loadSkill, Serial: true, Spec: providers.Tool{
		Name: "Skill", Description: description,
		Schema: jsontext.Value(`{"type":"object","properties":{"skill":{"type":"string"}},"required":["skill"]}`),
	}})
}

func (a *Agent) loadSkill(_ context.Context, use gate.Use) (gate.Output, error) {
	skill, err := instructions.Find(a.Library.Skills, "skill", use.Call.Args.(*call.Skill).Name)
	if err != nil {
		return gate.Output{}, err
	}
	a.caller.Narrow(skill.Tools)
	return gate.Output{Text: fmt.Sprintf("From %s:\n\n%s", skill.Path, skill.Body)}, nil
}
