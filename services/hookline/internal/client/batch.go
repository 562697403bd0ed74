package client

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/pkg/strictjson"
	"github.com/hookline-dev/hookline/services/hookline/internal/exit"
)

const (
	batchEvents = 1000
	// batchBytes leaves room for one more event of any size that the API takes.
	batchBytes = 4 << 20
)

func publishBatchCommand() *cobra.Command {
	s := &session{}
	cmd := s.command("publish-batch FILE", "Publish the events in a file", func(ctx context.Context, args []string) error {
		input, err := s.open(ctx, args[0])
		if err != nil {
			return err
		}
		defer input.Close()
		b := batcher{session: s}
		err = b.publishAll(ctx, input)
		s.notes.EndProgress()
		if !s.json {
			s.out.Printf("Published %v of %v.\n", b.sent-b.refused, b.sent)
		}
		if err == nil && b.refused > 0 {
			return exit.Errorf(exit.Invalid, "%d of %d events were refused", b.refused, b.sent)
		}
		return err
	})
	cmd.Long = "Publish the events in a file, or in standard input for -, in batches.\n\n" +
		"The file holds one JSON object after another, usually one a line. With --json, each gets a line with its id or its error."
	cmd.Example = `  echo '{"tenant": "acme", "type": "invoice.paid", "testMode": true, "data": {}}' | hookline publish-batch -`
	return cmd
}

type batcher struct {
	*session

	events        [][]byte
	size          int
	sent, refused int
}

func (b *batcher) publishAll(ctx context.Context, input io.Reader) error {
	buffered := bufio.NewReader(input)
	start, _ := buffered.Peek(len("\uFEFF"))                             // The decoder meets any error again.
	_, _ = buffered.Discard(len(start) - len(strictjson.TrimBOM(start))) // These bytes are buffered.
	for decoder := json.NewDecoder(buffered); ; {
		var next json.RawMessage
		if err := decoder.Decode(&next); errors.Is(err, io.EOF) {
			return b.flush(ctx)
		} else if err != nil {
			// What came before goes out, so that the count says exactly where to go on.
			return cmp.Or(b.flush(ctx), exit.Errorf(exit.Invalid, "read event %d: %w", b.sent+len(b.events)+1, err))
		}
		b.events, b.size = append(b.events, next), b.size+len(next)
		if len(b.events) == batchEvents || b.size >= batchBytes {
			if err := b.flush(ctx); err != nil {
				return err
			}
		}
	}
}

func (b *batcher) flush(ctx context.Context) error {
	if len(b.events) == 0 {
		return nil
	}
	body := fmt.Appendf(nil, `{"events":[%s]}`, bytes.Join(b.events, []byte(",")))
	b.events, b.size = nil, 0
	a, err := read[struct{ Results []json.RawMessage }](b.api.PublishBatchWithBody(ctx, jsonType, bytes.NewReader(body)))
	if err != nil {
		return fmt.Errorf("the batch from event %d on: %w", b.sent+1, err)
	}
	b.notes.EndProgress()
	for _, raw := range a.value.Results {
		var result api.BatchResult
		if err := json.Unmarshal(raw, &result); err != nil {
			return err
		}
		if b.sent++; result.Error != nil {
			b.refused++
			b.notes.Printf("event %v: %v\n", b.sent, result.Error.Detail)
		}
		b.printedJSON(raw)
	}
	b.notes.Progress("%v so far", b.sent)
	return nil
}
