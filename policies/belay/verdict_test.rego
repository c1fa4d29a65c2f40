package belay_test

import data.belay

_table := {
	"tools": {},
	"allow": {"make": [{"class": "allow_rule", "rule": 0, "tool": "Bash", "wild": true, "pattern": `^\x00make\b`}]},
	"restrict": {"--force": [{
		"class": "deny_rule", "rule": 1, "tool": "Bash", "pattern": `^\x00git\x00push(?:$|\x00)`,
		"over": "operands", "flags": ["^--force$"], "own_flags": -1,
	}]},
	"restrict_starts": ["git"],
	"programs": {"git": [{"class": "deny_rule", "rule": 1, "tool": "Bash", "operands": ["push"]}]},
	"paths": {
		"docs": [_path_entry("allow_rule", "^/w/docs/")],
		"private": [_path_entry("deny_rule", "^/w/private/")],
		"env": [_path_entry("env_file", `/\.env$`)],
	},
	"hosts": {"example": [{
		"class": "allow_rule", "rule": 3, "name": "example.com", "pattern": `^example\.com$`,
		"tools": ["Bash", "Network"], "port": 0, "exact": true,
	}]},
	"commands": [],
	"restricts_bash": true,
	"disabled_modes": ["chat"],
	"guarded": ["/w", "/home/u/.ssh"],
	"writable": ["/w/"],
	"folds_case": false,
}

_path_entry(class, pattern) := {
	"class": class, "rule": 2, "pattern": pattern, "except": "",
	"access": ["read", "write"], "files_only": false, "named_only": false,
}

_command(words, more) := object.union(
	{
		"words": words, "program": words[0], "operands": array.slice(words, 1, 9), "flags": [], "own_flags": 0,
		"open": false, "also": [], "effects": ["runs_code"], "variables": [], "exact": [],
	},
	more,
)

_path(name, access, more) := object.union(
	{
		"name": name, "real": name, "zone": "workspace", "access": access,
		"command": 0, "via": "", "exists": true, "program": false,
	},
	more,
)

_verdict(call) := verdict if {
	blank := {
		"tool": "Bash", "subject": "", "problem": "", "mode": "default", "hidden": "",
		"workspace": "/w", "home": "/home/u", "commands": [], "paths": [], "hosts": [],
	}
	verdict := belay.verdict with input as object.union(blank, call) with data.table as _table
}

_make := _command(["make"], {})

_push := _command(["git", "push"], {"flags": ["--force"]})

_curl := _command(["curl"], {"effects": ["network"]})

_cases := {
	"a line that does nothing": ["allow", {}],
	"an unknown tool": ["deny", {"tool": "Nonesuch"}],
	"a line that doesn't parse": ["deny", {"problem": "bad", "mode": "bypassPermissions"}],
	"a disabled mode": ["deny", {"mode": "chat"}],
	"an effect that has no row": ["deny", {"commands": [_command(["make"], {"effects": ["new"]})]}],
	"other code": ["ask", {"commands": [_command(["cargo"], {})]}],
	"other code in auto": ["allow", {"commands": [_command(["cargo"], {})], "mode": "auto"}],
	"an allow rule": ["allow", {"commands": [_make]}],
	"an allow rule in plan": ["deny", {"commands": [_make], "mode": "plan"}],
	"an allow rule and a denial": ["deny", {"commands": [_make, _push]}],
	"a denied wrapper": ["deny", {"commands": [_command(["make"], {"also": [_push]})]}],
	"without the denied flag": ["allow", {"commands": [_command(["git", "push"], {})], "mode": "auto"}],
	"an unknown subcommand": ["ask", {"commands": [_command(["git"], {"open": true, "known": 0})], "mode": "auto"}],
	"a hidden command": ["ask", {"hidden": "why", "mode": "bypassPermissions"}],
	"a custom ask over an allow rule": ["ask", {"commands": [_make], "custom": [{"decision": "ask"}]}],
	"a custom allow": ["allow", {"commands": [_curl], "custom": [{"decision": "allow"}]}],
	"leaving the sandbox": ["ask", {"commands": [_make], "unsandboxed": true, "custom": [{"decision": "allow"}]}],
	"what an allowed command writes": ["allow", {"commands": [_make], "paths": [_path("/w/a", "write", {})]}],
	"its redirect": ["ask", {"commands": [_make], "paths": [_path("/w/a", "write", {"redirect": true})]}],
	"its outside path": ["ask", {"commands": [_make], "paths": [_path("/a", "read", {"zone": "outside"})]}],
	"an allowed path": ["allow", {"paths": [_path("/w/docs/a", "write", {})]}],
	"an allowed link": ["ask", {"paths": [_path("/w/docs/a", "write", {"real": "/w/a"})]}],
	"a link to a denied path": ["deny", {"paths": [_path("/w/a", "read", {"real": "/w/private/a"})]}],
	"a secret": ["deny", {"paths": [_path("/w/.env", "read", {})]}],
	"a committed secret": ["allow", {"paths": [_path("/w/.env", "read", {"committed": true})]}],
	"a new secret": ["ask", {"paths": [_path("/w/.env", "write", {"exists": false})], "mode": "auto"}],
	"the audit log": ["deny", {"paths": [_path("/w/docs/log", "write", {"own": true})]}],
	"a folder above HOME": ["deny", {"paths": [_path("/home", "delete", {"dir": true, "zone": "outside"})]}],
	"an allowed host": ["allow", {"commands": [_curl], "hosts": [_host("example.com")]}],
	"one of two hosts": ["ask", {"commands": [_curl], "hosts": [_host("example.com"), _host("example.org")]}],
}

_host(name) := {"name": name, "port": 443, "command": 0}

test_decision[name] if {
	some name, [want, call] in _cases
	_verdict(call).decision == want
}

test_an_unknown_mode_has_no_verdict if not _verdict({"mode": "nonesuch"})

test_every_row_of_the_mode_table_is_whole if {
	every row in belay.classes {
		count(row) == 7
		every cell in array.slice(row, 0, 6) {
			cell in {"deny", "confirm", "ask", "rule", "allow"}
		}
	}
}

test_a_reader_gets_the_workspace_read_only if {
	verdict := _verdict({"commands": [_command(["ls"], {"effects": []})]})
	verdict.read_only
	verdict.grant == {{"kind": "workspace", "to": "read"}}
}

test_a_folder_above_a_secret_is_only_listed if {
	verdict := _verdict({"tool": "Grep", "paths": [_path("/home/u", "read", {"zone": "outside"})]})
	verdict.grant == {{"kind": "list", "to": "/home/u"}}
}
