package main

import "runtime/debug"

func version() string {
	info, _ := debug.ReadBuildInfo()
	return info.Main.Version
}
