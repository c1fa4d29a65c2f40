package main

import "github.com/spf13/cobra"

func undoCommands(*flags) []*cobra.Command { return nil }
