package audit

import (
	"bufio"
	"bytes"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/belay-agent/belay/internal/jsonio"
)

const byteOrderMark = "\uFEFF"

// eachLine calls visit with each line that is not blank, and its number. The line is valid only
// during the call.
func eachLine(r io.Reader, visit func(number int64, line []byte) error) error {
	scanner := bufio.NewScanner(r)
	scanner.Buffer(make([]byte, 256<<10), maxLine)
	var number int64
	for scanner.Scan() {
		line := scanner.Bytes()
		if number++; number == 1 {
			line = bytes.TrimPrefix(line, []byte(byteOrderMark))
		}
		if len(line) == 0 {
			continue
		}
		if err := visit(number, line); err != nil {
			return err
		}
	}
	if errors.Is(scanner.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("line %d is longer than %d MiB, which no record is", number+1, maxLine>>20)
	}
	return scanner.Err()
}

func newerFormat(number int64, version int) error {
	return fmt.Errorf("line %d has format %d, and this belay reads up to %d: upgrade it", number, version, formatVersion)
}

// recordOptions take no field of a record twice. Its arguments and input may repeat a name, as when two
// are redacted to one mark, and that must not hide the call.
var recordOptions = json.WithUnmarshalers(json.UnmarshalFromFunc(func(in *jsontext.Decoder, raw *jsontext.Value) error {
	return json.UnmarshalDecode(in, raw, jsonio.Tolerant, json.WithUnmarshalers(nil))
}))

// Source is a list of logs to read, one after the other. Reading does not verify them.
type Source struct {
	Paths []string
	// Damaged hears of each line that is no record, which is then skipped.
	Damaged func(path string, line int64)
}

// Entry is a record and where it was read. Line is valid only while the Entry is being visited.
type Entry struct {
	Record
	Path string
	Line []byte
}

// Each visits the records of the given types, or all records if none is given.
func (s Source) Each(visit func(*Entry) error, types ...Type) error {
	for _, path := range s.Paths {
		if err := s.eachIn(path, visit, types); err != nil {
			return err
		}
	}
	return nil
}

func (s Source) eachIn(path string, visit func(*Entry) error, types []Type) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	return eachLine(f, func(number int64, line []byte) error {
		version, _, kind, ok := head(line)
		switch {
		case !ok && number == 1:
			return fmt.Errorf("%s is not an audit log", path)
		case ok && version > formatVersion:
			return fmt.Errorf("%s: %w", path, newerFormat(number, version))
		case ok && len(types) > 0 && !slices.Contains(types, Type(kind)):
			return nil
		}
		e := &Entry{Path: path, Line: line}
		if !ok || json.Unmarshal(line, &e.Record, recordOptions) != nil {
			s.Damaged(path, number)
			return nil
		}
		return visit(e)
	})
}
