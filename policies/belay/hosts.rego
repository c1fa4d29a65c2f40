package belay

needs contains {"class": entry.class, "rule": entry.rule, "command": host.command, "subject": host.name} if {
	some {"host": i, "entry": entry} in host_hits
	host := input.hosts[i]
}

host_hits := [{"host": i, "entry": entry} |
	some i, host in input.hosts
	some word in split(concat("", [".", host.name]), ".")
	some entry in data.table.hosts[word]
	input.tool in entry.tools
	entry.port in {0, host.port}
	regex.match(entry.pattern, host.name)
]

_allowed_hosts := {hit.host | some hit in host_hits; hit.entry.class == "allow_rule"}

# The command names hosts, and rules allow them all. The hosts of a call that is no line have command -1.
hosts_allowed(command) if {
	hosts := {i | some i, host in input.hosts; host.command == command}
	hosts != set()
	hosts - _allowed_hosts == set()
}

# The hosts that a deny or ask rule names, in whole or in part: one of its ports, or a host that its
# wildcard takes in.
restricted_hosts contains hit.host if {
	some hit in host_hits
	hit.entry.class != "allow_rule"
}

restricted_hosts contains i if {
	some entry in tool_hits
	entry.class != "allow_rule"
	some i, _ in input.hosts
}

restricted_hosts contains i if {
	some i, host in input.hosts
	host.port == 0
	some entries in data.table.hosts
	some entry in entries
	entry.class != "allow_rule"
	input.tool in entry.tools
	_takes_in(host.name, entry.name)
}

_takes_in(wide, name) if wide == name

_takes_in(wide, name) if {
	startswith(wide, "*")
	endswith(name, trim_prefix(wide, "*"))
}
