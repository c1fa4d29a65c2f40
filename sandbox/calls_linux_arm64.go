package sandbox

func olderFileCalls() map[int]handler { return nil }
