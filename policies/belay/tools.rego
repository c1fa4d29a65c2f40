package belay

# The class of a call as a whole, if it has one. Its commands, paths and hosts are judged besides.
_tool_class := "invalid" if {
	input.problem != ""
} else := "disabled_mode" if {
	input.mode in data.table.disabled_modes
} else := "" if {
	input.tool in {
		"Bash", "BashOutput", "Read", "Glob", "Grep", "LS", "Write", "Edit", "MultiEdit", "NotebookEdit",
		"Task", "Skill", "TodoWrite", "ExitPlanMode", "Context",
	}
} else := "mcp" if {
	startswith(input.tool, "mcp__")
} else := object.get({"WebFetch": "web", "WebSearch": "web", "Network": "network"}, input.tool, "invalid")

needs contains {"class": _tool_class, "covered": _tool_covered} if {
	_tool_class != ""
}

needs contains {"class": entry.class, "rule": entry.rule} if {
	some entry in tool_hits
}

tool_hits := [entry |
	index := data.table.tools
	index != {}
	some word in split(concat("", ["__", input.tool]), "__")
	some entry in index[word]
	regex.match(entry.pattern, concat("\u0000", [input.tool, input.subject]))
]

default _tool_covered := false

_tool_covered if all_allowed

_tool_covered if hosts_allowed(-1)

default all_allowed := false

# A rule for the whole tool covers all that the call does, short of leaving the sandbox.
all_allowed if tool_hits[_].class == "allow_rule"

all_allowed if custom_allowed
