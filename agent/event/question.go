package event

import (
	"context"

	"github.com/belay-agent/belay/policy"
	"github.com/belay-agent/belay/sandbox"
)

// Asker puts a question to the user and waits; it is given one question at a time. When ctx ends it
// withdraws the question and returns the zero Answer. A run with nobody to ask has a nil Asker.
type Asker func(ctx context.Context, q Question) Answer

// Question asks the user to approve something: a call, a host, a retry with a wider grant, a plan.
type Question struct {
	// CallID is the call that waits, if there is one. Agent is the sub-agent that made it, if any.
	CallID, Agent string
	// Title is a short question, such as "Run this command?".
	Title string
	// Body is all that is being approved, and Marks the parts of it that caused the question.
	Body   string
	Syntax Syntax
	Marks  []policy.Span
	Why    string
	Level  policy.Level
	Grant  sandbox.Grant
	// Remember is what Session and Always would save. If it is empty, they are not offered.
	Remember []string
}

// Syntax says how to show a question's body.
type Syntax int

// The syntaxes.
const (
	Plain Syntax = iota
	Shell
	Diff
	Markdown
)

// Choice is what the user picked. The zero Choice refuses.
type Choice int

// The choices.
const (
	No Choice = iota
	Once
	Session
	Always
	// OnceThenAuto approves, and switches to auto mode.
	OnceThenAuto
)

// Answer is the user's reply to a Question.
type Answer struct {
	Choice Choice
	// Message goes to the model with a refusal.
	Message string
}
