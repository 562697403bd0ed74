// Command receiver runs in a container beside the dispatchers, and prints each request as a line of JSON.
package main

import (
	"encoding/json"
	"io"
	"net/http"
	"os"
)

func main() {
	panic(http.ListenAndServeTLS(":8443", "/test/receiver.pem", "/test/receiver.pem", http.HandlerFunc(record)))
}

func record(_ http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err == nil {
		err = json.NewEncoder(os.Stdout).Encode(map[string]any{"header": r.Header, "body": body})
	}
	if err != nil {
		panic(err)
	}
}
