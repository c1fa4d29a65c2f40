package images

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"image"
	"image/color/palette"
	"image/gif"
	"image/jpeg"
	"image/png"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"golang.org/x/image/bmp"

	"github.com/belay-agent/belay/internal/testenv"
)

func saved(t *testing.T, save func(io.Writer, image.Image) error, picture image.Image) []byte {
	var out bytes.Buffer
	if err := save(&out, picture); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func blank(width, height int) image.Image { return image.NewGray(image.Rect(0, 0, width, height)) }

func TestDecode(t *testing.T) {
	asJPEG := func(w io.Writer, m image.Image) error { return jpeg.Encode(w, m, nil) }
	asGIF := func(w io.Writer, m image.Image) error { return gif.Encode(w, m, nil) }
	webp, _ := base64.StdEncoding.DecodeString("UklGRhoAAABXRUJQVlA4TA0AAAAvAAAAEAcQERGIiP4HAA==")
	noise := image.NewNRGBA(image.Rect(0, 0, 1100, 1100))
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise.Pix)
	small, bomb := saved(t, png.Encode, blank(3, 2)), saved(t, asGIF, blank(1, 1))
	var film bytes.Buffer
	frame := image.NewPaletted(image.Rect(0, 0, 3, 2), palette.Plan9)
	if err := gif.EncodeAll(&film, &gif.GIF{Image: []*image.Paletted{frame, frame}, Delay: []int{1, 1}}); err != nil {
		t.Fatal(err)
	}
	const onItsSide = "\xff\xe1\x00\x22Exif\x00\x00MM\x00*\x00\x00\x00\x08\x00\x01\x01\x12\x00\x03\x00\x00\x00\x01\x00\x06\x00\x00\x00\x00\x00\x00"
	copy(bomb[6:], "\xff\xff\xff\xff")
	for _, c := range []struct {
		data []byte
		want string
	}{
		{small, "image/png 3x2"},
		{saved(t, asJPEG, blank(3, 2)), "image/jpeg 3x2"},
		{saved(t, asGIF, blank(3, 2)), "image/gif 3x2"},
		{film.Bytes(), "image/png 3x2"},
		{slices.Insert(saved(t, asJPEG, blank(3, 2)), 2, []byte(onItsSide)...), "image/jpeg 2x3"},
		{webp, "image/webp 1x1"},
		{saved(t, bmp.Encode, blank(3, 2)), "image/png 3x2"},
		{saved(t, png.Encode, blank(9000, 90)), "image/png 2000x20"},
		{saved(t, asJPEG, blank(1, 3000)), "image/jpeg 1x2000"},
		{saved(t, png.Encode, noise), "image/jpeg 1100x1100"},
		{small[:len(small)-20], "damaged"},
		{bomb, "million pixels"},
		{[]byte("BMW makes cars, and this is text."), "not a JPEG"},
		{nil, "not a JPEG"},
		{append(small, make([]byte, MaxBytes)...), "larger than 10 MB"},
	} {
		picture, err := Decode(c.data)
		got := fmt.Sprint(err)
		if config, kind, err := image.DecodeConfig(bytes.NewReader(picture.Data)); err == nil && picture.MediaType == "image/"+kind {
			got = fmt.Sprintf("%s %dx%d", picture.MediaType, config.Width, config.Height)
		}
		if !strings.Contains(got, c.want) || len(picture.Data) > maxSent {
			t.Errorf("got %s in %d bytes, want %s", got, len(picture.Data), c.want)
		}
	}
}

func TestStraighten(t *testing.T) {
	stored := &image.Gray{Pix: []byte("abcdef"), Stride: 3, Rect: image.Rect(0, 0, 3, 2)}
	for turned, want := range map[int]string{2: "cbafed", 3: "fedcba", 4: "defabc", 5: "adbecf", 6: "daebfc", 7: "fcebda", 8: "cfbead"} {
		got := ""
		for pixel := range slices.Chunk(straighten(stored, turned).(*image.RGBA).Pix, 4) {
			got += string(pixel[:1])
		}
		if got != want {
			t.Errorf("orientation %d: got %s, want %s", turned, got, want)
		}
	}
}

func BenchmarkDecodePhoto(b *testing.B) {
	var photo bytes.Buffer
	if err := jpeg.Encode(&photo, image.NewYCbCr(image.Rect(0, 0, 4000, 3000), image.YCbCrSubsampleRatio420), nil); err != nil {
		b.Fatal(err)
	}
	for b.Loop() {
		if _, err := Decode(photo.Bytes()); err != nil {
			b.Fatal(err)
		}
	}
}

func TestParse(t *testing.T) {
	for prompt, want := range map[string][]string{
		`!img a.png`: {"[image 1: a.png]", "a.png"},
		"is !img d/a.png, like\n!image 'b c.jpg'?":  {"is [image 1: a.png], like\n[image 2: b c.jpg]?", "d/a.png", "b c.jpg"},
		`!img "a b.png" !img c\ d.png`:              {"[image 1: a b.png] [image 2: c d.png]", "a b.png", "c d.png"},
		`see !image https://example.com/a.png?t=1.`: {"see [image 1: a.png].", "https://example.com/a.png?t=1"},
	} {
		if text, sources := parse(prompt); text != want[0] || !slices.Equal(sources, want[1:]) {
			t.Errorf("%q: got %q and %q", prompt, text, sources)
		}
	}
	for _, prompt := range []string{"wow!img a.png", "!imgs a", "!img", "if !img && x", "if !img {", "what is ` !img x`", "```\n!img a.png\n```"} {
		if text, sources := parse(prompt); text != prompt || sources != nil {
			t.Errorf("%q: got %q and %q", prompt, text, sources)
		}
	}
}

func TestFromPrompt(t *testing.T) {
	dir := t.TempDir()
	testenv.Write(t, dir, "a.png", string(saved(t, png.Encode, blank(2, 2))), "notes.png", "words")
	server := httptest.NewServer(http.FileServer(http.Dir(dir)))
	defer server.Close()
	message, err := FromPrompt(t.Context(), "!img a.png or !img "+server.URL+"/a.png", dir)
	if err != nil || len(message.Blocks) != 3 || message.Blocks[1].Image == nil || message.Text() != "[image 1: a.png] or [image 2: a.png]" {
		t.Errorf("got %+v, %v", message, err)
	}
	for source, want := range map[string]string{"b.png": "no such file", `"."`: "not a regular file", "notes.png": "not a JPEG", server.URL + "/b.png": "404"} {
		if _, err := FromPrompt(t.Context(), "!img "+source, dir); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v", source, err)
		}
	}
}
