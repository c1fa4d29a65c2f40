//go:build !unix

package sandbox

import "io/fs"

// isUsers holds for all in the temporary folder, since each user has their own.
func isUsers(fs.FileInfo) bool { return true }
