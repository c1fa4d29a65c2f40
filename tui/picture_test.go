package tui

import (
	"bytes"
	"flag"
	"image"
	"image/color"
	"image/draw"
	"image/png"

	"github.com/gdamore/tcell/v3"
	"golang.org/x/image/font"
	"golang.org/x/image/font/opentype"
	"golang.org/x/image/math/fixed"

	"github.com/belay-agent/belay/internal/testenv"
)

var (
	pictures = flag.String("pictures", "", "a folder to draw the golden screens into, on dark and on light")
	fonts    = flag.String("fonts", "/usr/share/fonts/truetype/dejavu", "the folder of the DejaVu fonts")
)

const cellWidth, cellHeight, baseline, margin = 15, 29, 23, 24

// scheme is a terminal's colours, by their number.
type scheme struct {
	paper, ink uint32
	colours    map[int]uint32
}

func rgb(hex uint32) color.RGBA {
	return color.RGBA{uint8(hex >> 16), uint8(hex >> 8), uint8(hex), 0xff}
}

func (r *rig) picture(name string) {
	if *pictures == "" {
		return
	}
	faces := map[string]font.Face{}
	for _, name := range []string{"Mono", "Mono-Bold", "Mono-Oblique", ""} {
		parsed, err := opentype.Parse([]byte(testenv.Read(r.tb, *fonts, "DejaVuSans"+name+".ttf")))
		if err == nil {
			faces[name], err = opentype.NewFace(parsed, &opentype.FaceOptions{Size: 25, DPI: 72})
		}
		if err != nil {
			r.tb.Fatal(err)
		}
	}
	for shade, s := range map[string]scheme{
		"dark":  {0x16181d, 0xd8dce2, map[int]uint32{1: 0xf07178, 2: 0x6fcf8a, 5: 0xc792ea, 6: 0x5fc4d0, 136: 0xaf8700}},
		"light": {0xffffff, 0x1f2328, map[int]uint32{1: 0xc01c28, 2: 0x26a269, 5: 0xa347ba, 6: 0x2aa1b3, 136: 0xaf8700}},
	} {
		width, height := r.screen.Size()
		img := image.NewRGBA(image.Rect(0, 0, width*cellWidth+2*margin, height*cellHeight+2*margin))
		draw.Draw(img, img.Bounds(), image.NewUniform(rgb(s.paper)), image.Point{}, draw.Src)
		for i := range width * height {
			char, style, _ := r.screen.Get(i%width, i/width)
			s.cell(img, image.Pt(margin+i%width*cellWidth, margin+i/width*cellHeight), char, style, faces)
		}
		var file bytes.Buffer
		if err := png.Encode(&file, img); err != nil {
			r.tb.Fatal(err)
		}
		testenv.Write(r.tb, *pictures, name+"-"+shade+".png", file.String())
	}
}

func (s scheme) cell(img *image.RGBA, at image.Point, char string, style tcell.Style, faces map[string]font.Face) {
	colour := style.GetForeground()
	base, face := rgb(s.ink), faces["Mono"]
	if colour.Valid() {
		base = rgb(s.colours[int(colour&0xff)])
	}
	ink := image.NewUniform(base)
	if style.HasDim() {
		ink = image.NewUniform(color.NRGBA{base.R, base.G, base.B, 0x99})
	}
	if style.HasBold() {
		face = faces["Mono-Bold"]
	} else if style.HasItalic() {
		face = faces["Mono-Oblique"]
	}
	if _, has := face.GlyphAdvance([]rune(char)[0]); !has {
		face = faces[""]
	}
	for y, ruled := range map[int]bool{baseline + 3: style.HasUnderline(), baseline - 8: style.HasStrikeThrough()} {
		if ruled {
			draw.Draw(img, image.Rect(0, y, cellWidth, y+2).Add(at), ink, image.Point{}, draw.Over)
		}
	}
	(&font.Drawer{Dst: img, Src: ink, Face: face, Dot: fixed.P(at.X, at.Y+baseline)}).DrawString(char)
}
