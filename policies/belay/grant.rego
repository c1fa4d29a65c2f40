package belay

default read_only := false

read_only if {
	input.tool in {"Bash", "Read", "Glob", "Grep", "LS", "WebFetch", "WebSearch", "Skill"}
	_active_commands == set()
	not input.unsandboxed
	changed_paths == {}
}

_active_commands := {i | some i; is_string(input.commands[i].effects[0])}

# The least that the call needs, as kinds of access and their objects. A "command" is the
# key of a grant under sandbox.commands.
grant contains {"kind": "workspace", "to": _workspace_access} if input.tool == "Bash"

grant contains {"kind": _path_access(path), "to": path.real} if {
	zones := {true: ["outside"], false: ["outside", "workspace", "scratch", "system"]}[input.tool == "Bash"]
	some zone in zones
	some i
	input.paths[i].zone == zone
	path := input.paths[i]
	named(path)
}

grant contains {"kind": "write", "to": path.real} if {
	some path in changed_paths
	path.zone == "system"
}

# Approval lifts what an ask rule, or the rule on secrets, would have the sandbox refuse. It also lets
# code write in the outside folder that it runs in.
grant contains {"kind": kind, "to": input.paths[need.path].real} if {
	some need in needs
	kind := {"ask_rule": "open", "new_secret": "open", "tracked_protected": "unlock", "works_outside": "write"}[need.class]
	[need.class, need.path in secret_paths] != ["ask_rule", true]
}

# A build that merely may need a host gets none: the proxy asks when it connects.
grant contains {"kind": "host", "to": host.name} if {
	some host in input.hosts
	_reaches(host.command)
}

# One of the machine's own ports is opened by approving the line that names it, but by no mode or Bash rule.
grant contains {"kind": "port", "to": format_int(host.port, 10)} if {
	input.mode != "bypassPermissions"
	some host in input.hosts
	host.port != 0
	{"class": "network", "command": host.command, "covered": false} in needs
}

# A private address may be dialled only when a rule names that very host.
grant contains {"kind": "private", "to": input.hosts[hit.host].name} if {
	some hit in host_hits
	hit.entry.exact
}

grant contains {"kind": "command", "to": lasting.key} if {
	some lasting in data.table.commands
	holders := {i |
		some i, command in input.commands
		regex.match(lasting.pattern, concat("\u0000", array.concat([""], command.words)))
		installed(command)
	}
	holders != set()
	not _overheard(lasting, holders)
}

default _workspace_access := "read"

_workspace_access := "write" if {
	some i in _active_commands
	not _only_fetches(i)
}

_workspace_access := "write" if changed_paths[_].zone == "workspace"

# All the files that such a command writes are among its paths, but for git's own.
_only_fetches(i) if {
	input.commands[i].effects == ["network"]
	not input.commands[i].program in {"git", "gh"}
	input.hosts[_].command == i
}

# A folder above the workspace or above a store of secrets is only ever listed.
_path_access(path) := "list" if {
	path.access == "list"
} else := "list" if {
	path.zone == "outside"
	holds(path.real, data.table.guarded)
} else := "write" if {
	writes[path.access]
} else := "read"

_reaches(-1)

_reaches(command) if command in allowed_commands

_reaches(command) if "network" in input.commands[command].effects

# Another command on the line could get at what the grant opens.
_overheard(_, holders) if _active_commands - holders != set()

_overheard(_, holders) if {
	some path in changed_paths
	not path.command in holders
}

_overheard(lasting, holders) if {
	some i, command in input.commands
	not i in holders
	some name in lasting.variables
	_may_print(command, name)
}

_overheard(lasting, holders) if {
	some path in input.paths
	not path.command in holders
	path.access != "list"
	some file in lasting.files
	_overlap(path.real, file)
}

_may_print(command, name) if name in command.variables

_may_print(command, name) if contains(command.text, name)

_may_print(command, _) if regex.match(`(?i)\b(env|printenv|environ|set|export|declare|typeset|ps)\b`, command.text)

_overlap(a, b) if holds(a, [b])

_overlap(a, b) if holds(b, [a])
