package images

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/belay-agent/belay/providers"
)

// FromPrompt makes a user message of a prompt and the pictures that it names with "!img" or "!image":
// paths, which are relative to dir, or URLs. The prompt must be the user's own words, never piped
// text or a tool's output, since no rule limits what it may name.
func FromPrompt(ctx context.Context, prompt, dir string) (providers.Message, error) {
	text, sources := parse(prompt)
	message := providers.Message{Role: providers.User}
	for _, source := range sources {
		data, err := load(ctx, source, dir)
		var picture providers.Image
		if err == nil {
			picture, err = Decode(data)
		}
		if err != nil {
			return providers.Message{}, fmt.Errorf("can't attach %q: %w", source, err)
		}
		message.Blocks = append(message.Blocks, providers.Block{Kind: providers.KindImage, Image: &picture})
	}
	message.Blocks = append(message.Blocks, providers.Block{Kind: providers.KindText, Text: text})
	return message, nil
}

// parse puts a label in the place of each picture that the prompt names. Code is left alone, where
// "!img" is a negation.
func parse(prompt string) (text string, sources []string) {
	if !strings.Contains(prompt, "!im") {
		return prompt, nil
	}
	pattern := regexp.MustCompile("(?s)```.*?```|`[^`\n]*`|" + `(^|\s)!(?:img|image)[ \t]+(?:"([^"\n]+)"|'([^'\n]+)'|((?:\\ |[^\s&|?=){])(?:\\ |\S)*))`)
	text = pattern.ReplaceAllStringFunc(prompt, func(found string) string {
		if found[0] == '`' {
			return found
		}
		groups := pattern.FindStringSubmatch(found)
		bare := strings.TrimRight(groups[4], ".,;:!?")
		source := groups[2] + groups[3] + strings.ReplaceAll(bare, `\ `, " ")
		if source == "" {
			return found
		}
		sources = append(sources, source)
		name, _, _ := strings.Cut(source, "?") // a URL's query may hold a token
		return fmt.Sprintf("%s[image %d: %s]%s", groups[1], len(sources), filepath.Base(name), groups[4][len(bare):])
	})
	return text, sources
}

func load(ctx context.Context, source, dir string) ([]byte, error) {
	if strings.HasPrefix(source, "http://") || strings.HasPrefix(source, "https://") {
		return download(ctx, source)
	}
	path := source
	if rest, found := strings.CutPrefix(source, "~/"); found {
		home, err := os.UserHomeDir()
		if err != nil {
			return nil, err
		}
		path = filepath.Join(home, rest)
	} else if !filepath.IsAbs(source) {
		path = filepath.Join(dir, source)
	}
	switch info, err := os.Stat(path); {
	case errors.Is(err, fs.ErrNotExist):
		return nil, errors.New("there is no such file; put a path that has spaces in quotes")
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, errors.New("it is not a regular file")
	case info.Size() > MaxBytes:
		return nil, errTooLarge
	}
	return os.ReadFile(path)
}

func download(ctx context.Context, address string) ([]byte, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	req.Header.Set("User-Agent", "belay")
	resp, err := (&http.Client{Timeout: 30 * time.Second}).Do(req)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return nil, failure.Err
	}
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the server answered %d %s", resp.StatusCode, http.StatusText(resp.StatusCode))
	}
	return io.ReadAll(io.LimitReader(resp.Body, MaxBytes+1))
}
