package client

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/services/hookline/internal/exit"
	"github.com/hookline-dev/hookline/services/hookline/internal/setting"
)

func statusCommand() *cobra.Command {
	s := &session{}
	return s.command("status", "Show each stage's lag, what is wrong and what to do", func(ctx context.Context, _ []string) error {
		status, err := read[api.SystemStatus](s.api.GetStatus(ctx))
		if err != nil {
			return err
		}
		if !s.printedJSON(status.raw) {
			s.printStatus(status.value)
		}
		if !status.value.Healthy {
			return exit.Errorf(exit.Failed, "the system is not healthy")
		}
		return nil
	})
}

func (s *session) printStatus(status api.SystemStatus) {
	stages := [][]any{headings("STAGE STATE REPLICAS LAG")}
	for _, stage := range status.Stages {
		state := "healthy"
		if !stage.Healthy {
			state = "FAILING"
		}
		stages = append(stages, []any{stage.Name, state, stage.Replicas, stage.Lag})
	}
	s.out.Table(stages)

	streams := [][]any{headings("STREAM MESSAGES SIZE LIMIT")}
	for _, stream := range status.Storage {
		var limit string
		if orZero(stream.MaxBytes) > 0 {
			limit = setting.FormatSize(*stream.MaxBytes)
		}
		streams = append(streams, []any{strings.TrimPrefix(stream.Stream, "HOOKLINE_"), stream.Messages, setting.FormatSize(stream.Bytes), limit})
	}
	s.out.Printf("\n")
	s.out.Table(streams)

	for _, diagnosis := range status.Problems {
		s.out.Printf("\nProblem: %v\nTo do:   %v\n", diagnosis.Problem, diagnosis.Advice)
	}
	if status.Healthy && len(status.Problems) == 0 {
		s.out.Printf("\nAll is well.\n")
	}
}
