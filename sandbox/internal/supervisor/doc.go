// Package supervisor is the process that starts a command, confines it, and outlasts all that it
// starts. It runs one command at a time, so every descendant that it has belongs to that command.
//
// It imports almost nothing and takes over in init, so that it is running before the packages that
// the rest of the program needs have been initialised.
package supervisor
