package main

import "github.com/spf13/cobra"

func runCommands(*flags) []*cobra.Command { return nil }
