// Prints the documented code's verdict on each request of the standard input.
package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
)

func main() {
	var requests []struct {
		HMAC    bool
		Secret  string
		Headers map[string]string
		Body    []byte
	}
	if err := json.NewDecoder(os.Stdin).Decode(&requests); err != nil {
		panic(err)
	}
	for _, r := range requests {
		header, verify := http.Header{}, VerifyStandard
		for name, value := range r.Headers {
			header.Set(name, value)
		}
		if r.HMAC {
			verify = VerifyHMAC
		}
		fmt.Println(verify(r.Secret, header, r.Body))
	}
}
