// Package images turns pictures into ones that every provider accepts, and finds those named in a prompt.
package images

import (
	"bytes"
	"errors"
	"fmt"
	"image"
	_ "image/gif" // registers the decoder
	"image/jpeg"
	"image/png"
	"net/http"
	"slices"

	_ "golang.org/x/image/bmp" // registers the decoder
	"golang.org/x/image/draw"
	_ "golang.org/x/image/webp" // registers the decoder

	"github.com/belay-agent/belay/providers"
)

// MaxBytes is the size of the largest picture that is taken.
const MaxBytes = 10 << 20

const (
	// maxPixels keeps a small file from unpacking into gigabytes.
	maxPixels = 64_000_000
	// maxSide and maxSent are what every provider takes; the second is 5 MB once it is in base64.
	maxSide = 2000
	maxSent = 3_750_000
)

var errTooLarge = fmt.Errorf("it is larger than %d MB; scale it down", MaxBytes>>20)

// Is reports whether a file that starts with head is a picture of a kind that Decode takes.
func Is(head []byte) bool {
	kind := http.DetectContentType(head)
	// Text may start with "BM", but not with the zeros that follow in a bitmap.
	return slices.Contains([]string{"image/jpeg", "image/png", "image/gif", "image/webp"}, kind) ||
		kind == "image/bmp" && bytes.IndexByte(head[:min(len(head), 18)], 0) >= 0
}

// Decode checks a JPEG, PNG, GIF, WebP or BMP picture. It is passed on as it is if providers take it
// so, and otherwise converted and scaled down.
func Decode(data []byte) (providers.Image, error) {
	if len(data) > MaxBytes {
		return providers.Image{}, errTooLarge
	}
	if !Is(data) {
		return providers.Image{}, errors.New("it is not a JPEG, PNG, GIF, WebP or BMP image")
	}
	// A damaged picture in the transcript would fail every later request, so all of it is decoded.
	config, kind, err := image.DecodeConfig(bytes.NewReader(data))
	if err == nil && int64(config.Width)*int64(config.Height) > maxPixels {
		return providers.Image{}, fmt.Errorf("at %d by %d it has more than %d million pixels; scale it down", config.Width, config.Height, maxPixels/1_000_000)
	}
	var picture image.Image
	if err == nil {
		picture, _, err = image.Decode(bytes.NewReader(data))
	}
	if err == nil && picture.Bounds().Empty() {
		err = errors.New("no pixels")
	}
	if err != nil {
		return providers.Image{}, fmt.Errorf("the image is damaged, or of a rare kind (%w); save it again as PNG or JPEG", err)
	}
	// Some providers refuse an animation, so it is cut to its first frame. Others ignore a camera's orientation.
	animated, turned := kind == "gif" && bytes.Contains(data, []byte("NETSCAPE2.0")), orientation(data)
	if kind != "bmp" && !animated && turned == upright && len(data) <= maxSent && max(config.Width, config.Height) <= maxSide {
		return providers.Image{MediaType: "image/" + kind, Data: data}, nil
	}
	return encode(straighten(shrink(picture), turned), kind == "jpeg")
}

// shrink halves a picture while it is far too large, which averages every pixel in, and then scales it to fit.
func shrink(picture image.Image) image.Image {
	size := picture.Bounds().Size()
	longest := max(size.X, size.Y)
	for side := longest; side > maxSide; {
		side = max(maxSide, side/2)
		smaller := image.NewRGBA(image.Rect(0, 0, max(1, size.X*side/longest), max(1, size.Y*side/longest)))
		draw.ApproxBiLinear.Scale(smaller, smaller.Bounds(), picture, picture.Bounds(), draw.Src, nil)
		picture = smaller
	}
	return picture
}

// encode prefers PNG, which keeps text sharp, for all but photographs.
func encode(picture image.Image, photo bool) (providers.Image, error) {
	var out bytes.Buffer
	if !photo {
		encoder := png.Encoder{CompressionLevel: png.BestSpeed}
		if err := encoder.Encode(&out, picture); err != nil || out.Len() <= maxSent {
			return providers.Image{MediaType: "image/png", Data: out.Bytes()}, err
		}
	}
	opaque := image.NewRGBA(picture.Bounds())
	draw.Draw(opaque, opaque.Bounds(), image.White, image.Point{}, draw.Src)
	draw.Draw(opaque, opaque.Bounds(), picture, picture.Bounds().Min, draw.Over)
	for quality := 85; ; quality /= 2 {
		out.Reset()
		if err := jpeg.Encode(&out, opaque, &jpeg.Options{Quality: quality}); err != nil || out.Len() <= maxSent || quality == 0 {
			return providers.Image{MediaType: "image/jpeg", Data: out.Bytes()}, err
		}
	}
}
