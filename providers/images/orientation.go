package images

import (
	"bytes"
	"encoding/binary"
	"image"
)

// upright is the Exif orientation of a picture that is stored as it is shown.
const upright = 1

// orientation reads how a camera says that its JPEG must be turned, from 1 to 8.
func orientation(data []byte) int {
	const headSize, entrySize, orientationTag = 64 << 10, 12, 0x0112
	_, tiff, _ := bytes.Cut(data[:min(len(data), headSize)], []byte("Exif\x00\x00"))
	if !bytes.HasPrefix(data, []byte("\xff\xd8")) || len(tiff) < 8 {
		return upright
	}
	var order binary.ByteOrder = binary.BigEndian
	if tiff[0] == 'I' {
		order = binary.LittleEndian
	}
	directory := tiff[min(order.Uint32(tiff[4:]), uint32(len(tiff)-2)):]
	entries := directory[2:]
	for n := order.Uint16(directory); n > 0 && len(entries) >= entrySize; n, entries = n-1, entries[entrySize:] {
		if value := order.Uint16(entries[8:]); order.Uint16(entries) == orientationTag && 1 <= value && value <= 8 {
			return int(value)
		}
	}
	return upright
}

// straighten turns a picture as its orientation says.
func straighten(picture image.Image, orientation int) image.Image {
	if orientation == upright {
		return picture
	}
	from := picture.Bounds()
	transposed := orientation >= 5
	mirrored := orientation == 2 || orientation == 3 || orientation == 6 || orientation == 7
	flipped := orientation == 3 || orientation == 4 || orientation == 7 || orientation == 8
	size := from.Size()
	if transposed {
		size.X, size.Y = size.Y, size.X
	}
	out := image.NewRGBA(image.Rectangle{Max: size})
	for row := range from.Dy() {
		for column := range from.Dx() {
			x, y := column, row
			if transposed {
				x, y = y, x
			}
			if mirrored {
				x = size.X - 1 - x
			}
			if flipped {
				y = size.Y - 1 - y
			}
			out.Set(x, y, picture.At(from.Min.X+column, from.Min.Y+row))
		}
	}
	return out
}
