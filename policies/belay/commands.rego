package belay

needs contains {"class": effect, "command": i, "covered": _effect_covered(i, effect)} if {
	some i, j
	effect := input.commands[i].effects[j]
}

needs contains {"class": hit.entry.class, "rule": hit.entry.rule, "command": hit.command} if {
	some hit in _allow_hits
}

# Deny and ask rules see each command without its spelling, and each of its wrappers. Most commands
# are of programs that no such rule starts with.
needs contains {"class": entry.class, "rule": entry.rule, "command": i} if {
	index := data.table.restrict
	starts := data.table.restrict_starts
	some i, command in input.commands
	some forms in [[command], command.also]
	some form in forms
	strings.any_prefix_match(form.program, starts)
	some word in split(concat(":", array.flatten(["", form.program, form.operands, form.flags])), ":")
	some entry in index[word]
	regex.match(entry.pattern, concat("\u0000", array.concat(["", form.program], form[entry.over])))
	entry.own_flags in {-1, form.own_flags}
	every pattern in entry.flags {
		some flag in form.flags
		regex.match(pattern, flag)
	}
	_applies(entry)
}

# An argument that is unknown until the line runs may turn out to be what such a rule names.
needs contains {"class": "may_match", "rule": entry.rule, "command": i} if {
	some i
	input.commands[i].open == true
	command := input.commands[i]
	some entry in data.table.programs[command.program]
	shared := min([command.known, count(entry.operands)])
	array.slice(entry.operands, 0, shared) == array.slice(command.operands, 0, shared)
	_applies(entry)
}

needs contains {"class": "background"} if {
	input.background
}

needs contains {"class": "hidden"} if {
	input.hidden != ""
	data.table.restricts_bash
}

needs contains {"class": "unsandboxed", "covered": _may_leave} if {
	input.unsandboxed
}

_effect_covered(i, effect) if {
	i in allowed_commands
} else if {
	all_allowed
} else if {
	effect == "network"
	hosts_allowed(i)
} else := false

allowed_commands := {hit.command | some hit in _allow_hits}

# Allow rules see a command as it was written. No star covers an option that runs other code, or a
# line that hides commands: such a command has no words. The empty first word is the key of the rules
# that have no whole word.
_allow_hits := [{"command": i, "entry": entry} |
	index := data.table.allow
	some i, command in input.commands
	words := array.flatten(["", command.words, command.exact])
	some word in split(concat(":", words), ":")
	some entry in index[word]
	regex.match(entry.pattern, concat("\u0000", words))
	[entry.wild, command.words] != [true, []]
	_applies(entry)
]

_applies(entry) if {
	entry.tool == "Bash"
} else if {
	entry.class == "allow_rule"
	literal_command
} else if {
	entry.class != "allow_rule"
	input.unsandboxed
}

default _may_leave := false

_may_leave if _allow_hits[_].entry.tool == "Unsandboxed"

default literal_command := false

# Only one literal command may leave the sandbox unasked, and only if the agent can't have written
# any code that it would run.
literal_command if {
	input.unsandboxed
	not input.background
	[command] := input.commands
	command.words != []
	command.variables == []
	not command.open
	not "unknown_args" in command.effects
	installed(command)
	not command.runs_hooks
	every path in input.paths {
		not path.redirect
	}
}

# The program lies outside every folder that a command may write.
installed(command) if {
	command.executable != ""
	not strings.any_prefix_match(command.executable, data.table.writable)
}
