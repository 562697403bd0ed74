package client

import (
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/services/hookline/internal/setting"
)

// optionalFlag defines a flag whose target stays nil unless it is given.
func optionalFlag[T any](cmd *cobra.Command, target **T, name, kind, usage string, parse func(string) (T, error)) {
	setting.Func(cmd.Flags(), name, kind, "", usage, func(text string) error {
		value, err := parse(text)
		*target = &value
		return err
	})
}

// textFlag refuses an empty value: as a filter, a script's unset variable would match everything.
func textFlag(cmd *cobra.Command, target **string, name, usage string) {
	optionalFlag(cmd, target, name, "string", usage, func(text string) (string, error) {
		if text == "" {
			return "", errors.New("it is empty")
		}
		return text, nil
	})
}

func choiceFlag[T ~string](cmd *cobra.Command, target **T, name, usage string, choices ...T) {
	optionalFlag(cmd, target, name, setting.KindOf(choices), usage, setting.OneOf(choices...))
}

func statusFlag(cmd *cobra.Command, target **api.DeliveryStatus, usage string) {
	choiceFlag(cmd, target, "status", usage,
		api.DeliveryStatusPending, api.DeliveryStatusSucceeded, api.DeliveryStatusDead, api.DeliveryStatusCancelled)
}

func orderFlag(cmd *cobra.Command, target **api.SortOrder) {
	choiceFlag(cmd, target, "order", "asc lists the oldest first", api.SortOrderDesc, api.SortOrderAsc)
}

func typeFlag(cmd *cobra.Command, target **string) {
	textFlag(cmd, target, "type", "only this event type")
}

func webhookFlag(cmd *cobra.Command, target **string) {
	textFlag(cmd, target, "webhook", "only the webhook with this id")
}

func (s *session) tenantFilterFlag(cmd *cobra.Command, target **string) {
	textFlag(cmd, target, "tenant", "only this tenant")
	s.completeTenantFlag(cmd)
}

func periodFlags(cmd *cobra.Command, since, until **time.Time) {
	optionalFlag(cmd, since, "since", "time", "from this time on: 2h (ago), 2026-11-03 or 2026-11-03T10:15:42Z", parseTime)
	optionalFlag(cmd, until, "until", "time", "before this time", parseTime)
}

// parseTime reads an age, a date in UTC or an RFC 3339 time.
func parseTime(text string) (time.Time, error) {
	if age, err := setting.ParseDuration(text); err == nil {
		return time.Now().Add(-age).UTC(), nil
	}
	if date, err := time.Parse(time.DateOnly, text); err == nil {
		return date, nil
	}
	var exact api.Time
	if exact.UnmarshalText([]byte(text)) != nil {
		return time.Time{}, errors.New(`not an age such as "2h", a date such as 2026-11-03, or a time such as 2026-11-03T10:15:42Z`)
	}
	return time.Time(exact).UTC(), nil
}
