package view

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"math"
	"net/http"
	"os"
	"strings"
)

const maxLogoBytes = 1 << 20

// Brand is the look of a site's owner. The zero value is Hookline's own.
type Brand struct {
	logo     []byte
	logoType string
	// rule is the CSS that sets the colour.
	rule string
}

// ReadBrand returns the brand that has the logo in a file, and a colour such as "#0f766e". Either may be empty.
func ReadBrand(logoFile, color string) (b Brand, err error) {
	if color != "" {
		if b.rule, err = colorRule(color); err != nil {
			return b, err
		}
	}
	if logoFile == "" {
		return b, nil
	}
	if b.logo, err = os.ReadFile(logoFile); err != nil {
		return b, fmt.Errorf("the portal's logo: %w", err)
	}
	switch b.logoType = http.DetectContentType(b.logo); {
	case len(b.logo) > maxLogoBytes:
		return b, fmt.Errorf("the portal's logo %s is larger than %d MiB", logoFile, maxLogoBytes>>20)
	case strings.HasPrefix(b.logoType, "image/"):
	case bytes.Contains(b.logo, []byte("<svg")):
		b.logoType = "image/svg+xml"
	default:
		return b, fmt.Errorf("the portal's logo %s is not an SVG, PNG, JPEG or WebP image", logoFile)
	}
	return b, nil
}

func colorRule(color string) (string, error) {
	digits := strings.TrimPrefix(color, "#")
	if len(digits) == 3 {
		digits = string([]byte{digits[0], digits[0], digits[1], digits[1], digits[2], digits[2]})
	}
	rgb, err := hex.DecodeString(digits)
	if err != nil || len(rgb) != 3 {
		return "", fmt.Errorf("the portal's colour %q must be hexadecimal, such as #0f766e", color)
	}
	return fmt.Sprintf(":root { --brand: #%x; --on-brand: %s; }\n", rgb, legibleOn(rgb)), nil
}

// legibleOn returns black or white, whichever WCAG gives more contrast with a colour.
func legibleOn(rgb []byte) string {
	linear := func(channel byte) float64 { return math.Pow((float64(channel)/255+0.055)/1.055, 2.4) }
	const equalContrast = 0.179
	if 0.2126*linear(rgb[0])+0.7152*linear(rgb[1])+0.0722*linear(rgb[2]) > equalContrast {
		return "black"
	}
	return "white"
}
