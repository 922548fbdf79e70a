package relay

import (
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// timer is a timerfd. Go's own timers wake up to a millisecond late in an idle
// process, which would double a delay of that size.
type timer struct {
	fd   int
	file *os.File
}

func newTimer() (timer, error) {
	fd, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
	if err != nil {
		return timer{}, err
	}
	return timer{fd, os.NewFile(uintptr(fd), "timerfd")}, nil
}

func (t timer) sleep(d time.Duration) error {
	if d <= 0 {
		return nil
	}
	if err := unix.TimerfdSettime(t.fd, 0, &unix.ItimerSpec{Value: unix.NsecToTimespec(int64(d))}, nil); err != nil {
		return err
	}
	var expirations [8]byte
	_, err := t.file.Read(expirations[:])
	return err
}

func (t timer) close() { _ = t.file.Close() }
