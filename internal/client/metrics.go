package client

import (
	"context"
	"fmt"
	"net/http"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
)

// Labels picks series of a metric. Nil picks them all.
type Labels map[string]string

// Metric returns the sum of those series of a counter, gauge or histogram that carry
// the labels. A name that the server does not export is an error, so that a misspelt
// one cannot pass for zero.
func (c *Client) Metric(ctx context.Context, name string, labels Labels) (float64, error) {
	body, err := c.open(ctx, Request{Method: http.MethodGet, Path: "/metrics"})
	if err != nil {
		return 0, err
	}
	defer body.Close()
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(body)
	if err != nil {
		return 0, fmt.Errorf("GET /metrics: %w", err)
	}
	family, ok := families[name]
	if !ok {
		return 0, fmt.Errorf("GET /metrics: no metric is named %s", name)
	}
	var sum float64
	for _, series := range family.GetMetric() {
		if labels.match(series) {
			sum += series.GetCounter().GetValue() + series.GetGauge().GetValue() + series.GetHistogram().GetSampleSum()
		}
	}
	return sum, nil
}

func (l Labels) match(series *dto.Metric) bool {
	matched := 0
	for _, pair := range series.GetLabel() {
		if value, ok := l[pair.GetName()]; ok && value == pair.GetValue() {
			matched++
		}
	}
	return matched == len(l)
}
