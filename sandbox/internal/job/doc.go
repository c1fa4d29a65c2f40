// Package job runs a program on Windows in a job object, so that all it starts ends with it, and
// with belay.
package job
