package main

import "github.com/spf13/cobra"

func auditCommands(*flags) []*cobra.Command { return nil }
