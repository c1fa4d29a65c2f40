package tools

// State is what the tools remember for one agent.
type State struct{}
