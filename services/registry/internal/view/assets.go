package view

import (
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"net/http"
)

//go:embed assets
var embedded embed.FS

// Assets are the files that pages refer to.
type Assets struct {
	Style, Script, Logo Asset
	// branded says that the logo is the owner's, which may be of any shape.
	branded bool
}

// Asset is a file. Browsers may keep it for good, since its address changes with it.
type Asset struct {
	Path string

	contentType, version string
	content              []byte
}

// NewAssets returns the assets of a brand, to be served under a path.
func NewAssets(path string, brand Brand) *Assets {
	asset := func(name, contentType string, content []byte) Asset {
		return Asset{path + "/" + name, contentType, fmt.Sprintf("%.6x", sha256.Sum256(content)), content}
	}
	a := &Assets{
		Style:   asset("style.css", "text/css; charset=utf-8", append(join("assets/*.css"), brand.rule...)),
		Script:  asset("script.js", "text/javascript; charset=utf-8", join("assets/*.js")),
		Logo:    asset("logo", "image/svg+xml", join("assets/*.svg")),
		branded: brand.logo != nil,
	}
	if a.branded {
		a.Logo = asset("logo", brand.logoType, brand.logo)
	}
	return a
}

// join returns the embedded files that match, in the order of their names.
func join(pattern string) (joined []byte) {
	names, _ := fs.Glob(embedded, pattern) // The patterns are constant, and reading from memory cannot fail.
	for _, name := range names {
		content, _ := embedded.ReadFile(name)
		joined = append(joined, content...)
	}
	return joined
}

func (a Asset) url() string { return a.Path + "?v=" + a.version }

// ServeHTTP lets nothing be kept under another version's address, which a replica gets during an upgrade.
func (a Asset) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", a.contentType)
	if r.URL.Query().Get("v") == a.version {
		w.Header().Set("Cache-Control", "public, max-age=31536000, immutable")
	}
	_, _ = w.Write(a.content) // It fails only if the browser has gone.
}
