package console_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"coupond/test/testbed"
)

func TestAHoldIsShownWithItsReason(t *testing.T) {
	d := newDesk(t, testbed.CoupondOptions{NoKeys: true, Args: []string{"--durability=memory"}})
	id := d.create("New year", 5)
	d.open(id)
	d.sees("#name", "New year")
	d.until(`document.querySelector("#hold").hidden`)

	d.server.Kill()
	require.NoError(t, d.server.Restart())
	d.sees("#hold", "wins may be lost")
	d.sees("#state", "aused")
	assert.Equal(t, "PAUSED", d.claim(id, "ann"))
}
