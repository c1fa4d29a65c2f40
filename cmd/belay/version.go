package main

import (
	"fmt"
	"runtime/debug"
)

// release is the version at the head of CHANGELOG.md.
const release = "0.1.0"

// version is the release and the commit that it was built from, where the build recorded that.
func version() string {
	commit, modified := "unknown", ""
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, setting := range info.Settings {
			switch {
			case setting.Key == "vcs.revision":
				commit = setting.Value
			case setting.Key == "vcs.modified" && setting.Value == "true":
				modified = ", modified"
			}
		}
	}
	return fmt.Sprintf("%s (commit %.12s%s)", release, commit, modified)
}
