package sandbox

const sysOpen = -1

func olderFileCalls() map[int]handler { return nil }
