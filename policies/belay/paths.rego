package belay

_path_classes := {
	"workspace": {true: "edit"},
	"scratch": {false: "read_system", true: "edit"},
	"system": {false: "read_system", true: "write_outside"},
	"outside": {false: "read_outside", true: "write_outside"},
}

writes := {"list": false, "read": false, "mention": false, "write": true, "delete": true, "expose": true}

# Where a path lies decides its class. Reading the workspace needs nothing.
needs contains {"class": class, "path": i, "covered": _covered(i)} if {
	some i, path in input.paths
	not [path.zone, path.access] in {["workspace", "list"], ["workspace", "read"], ["workspace", "mention"]}
	class := object.get(_path_classes, [path.zone, object.get(writes, path.access, "")], "invalid")
	named(path)
}

needs contains {"class": class, "rule": rule, "path": i, "subject": name, "covered": _covered(i)} if {
	some [i, name, found, rule] in path_hits
	path := input.paths[i]
	class := _hit_class(found, path)
	not [class, path.access] in {["secret", "list"], ["env_file", "list"]}
	true in {path.via != "work", class == "allow_rule"}
}

# Code that runs in an outside folder is likely to write there, but the line doesn't say so, and is
# never refused or asked about for that alone. It gets to if an Edit rule allows it, or if the user is
# asked about the folder anyway. What may not be written stays read-only.
needs contains {"class": "works_outside", "path": i, "covered": _covered(i)} if {
	some i
	input.paths[i].via == "work"
	folder := input.paths[i]
	true in {_covered(i), _asked_about(folder)}
	not i in restricted_paths
	not folder.own
	not _is_root(folder)
	not holds(folder.real, data.table.guarded)
}

needs contains {"class": class, "path": i} if {
	some i, path in changed_paths
	class := _change_class(path)
}

needs contains {"class": "reads_closed", "path": i} if {
	some i
	input.paths[i].unsearched == true
	input.paths[i].access == "read"
}

_asked_about(folder) if {
	input.mode != "bypassPermissions"
	some i, path in input.paths
	[path.real, path.access] == [folder.real, "mention"]
	not _covered(i)
} else := false

# The names of secrets may be listed, but no approval of that opens them.
secret_paths := {i | some [i, _, class, _] in path_hits; class in {"secret", "env_file"}}

# A secret, a protected path, or one that a deny or ask rule names.
restricted_paths := {i | some [i, _, class, _] in path_hits; class != "allow_rule"}

changed_paths := {i: input.paths[i] | some access, i; writes[access] == true; input.paths[i].access == access}

# The call names the path itself. An argument that only looks like one, as /api/v1 does, doesn't count.
named(path) if {
	path.via == ""
	true in {path.access != "mention", path.exists, startswith(path.real, input.home)}
}

# Rules, secrets and protected paths are tried on a path's name and on what it resolves to. A line
# often names one folder several times, so each name is looked up once.
path_hits := {[i, name, entry.class, entry.rule] |
	index := data.table.paths
	some name, named_so in _paths_by_name
	some word in split(replace(lower(upper(name)), ".", "/"), "/")
	some entry in index[word]
	some i, _ in named_so
	path := input.paths[i]
	path.access in entry.access
	regex.match(entry.pattern, name)
	not _spared(entry, path, name)
}

_paths_by_name[name][i] if {
	some i, path in input.paths
	some name in [path.name, path.real]
}

_spared(entry, _, name) if {
	entry.except != ""
	regex.match(entry.except, name)
}

_spared(entry, path, _) if {
	entry.files_only
	path.dir
	[entry.class, path.access, path.recursive] != ["protected", "write", true] # as cp -r over .git is
}

_spared(entry, path, _) if {
	entry.named_only
	not path.via in {"", "work"}
}

_spared(entry, path, _) if {
	entry.class == "env_file"
	path.committed
}

_spared(entry, path, _) if {
	entry.class == "env_file"
	input.commands[path.command].program == "mkdir"
	not path.redirect
	not path.exists
}

_hit_class(class, path) := "new_secret" if {
	class == "env_file"
	path.access == "write"
	not path.exists
} else := "tracked_protected" if {
	class == "protected"
	path.via == "git"
} else := class

_change_class(path) := "deletes_root" if {
	path.access == "delete"
	_is_root(path)
} else := "exposes_system" if {
	[path.access, path.recursive] == ["expose", true]
	lower(path.real) in _top_folders
} else := {"": "protected", "folder": "protected", "git": "tracked_protected"}[path.via] if {
	path.own
} else := "unsearched" if {
	path.unsearched
}

_is_root(path) if {
	path.dir
	holds(path.real, [input.workspace, input.home])
}

_is_root(path) if {
	path.zone != "workspace"
	lower(path.real) in _top_folders
}

# A whole drive of Windows, or the homes on it.
_is_root(path) if regex.match(`(?i)^[a-z]:/(users|programdata)?$`, path.real)

# Folders that may be written in, but never deleted or opened to everyone whole.
_top_folders := {
	"/", "/applications", "/home", "/media", "/mnt", "/opt", "/private", "/private/tmp", "/private/var",
	"/root", "/snap", "/srv", "/tmp", "/users", "/var", "/var/tmp", "/volumes",
}

# The folder is one of the paths, or lies above one.
holds(folder, paths) if {
	strings.any_prefix_match([_as_folder(path) | some path in paths], _as_folder(folder))
}

_as_folder(path) := concat("", [trim_right(folded, "/"), "/"]) if {
	folded := {false: path, true: lower(path)}[data.table.folds_case]
}

_allowed_names := {[i, name] | some [i, name, "allow_rule", _] in path_hits}

# A path rule must cover both names. A Bash rule covers its command's program and what the
# command does in the workspace, but no redirect.
_covered(i) if {
	all_allowed
} else if {
	[i, input.paths[i].name] in _allowed_names
	[i, input.paths[i].real] in _allowed_names
} else if {
	path := input.paths[i]
	true in {path.zone == "workspace", path.program}
	not path.redirect
	path.command in allowed_commands
} else := false
