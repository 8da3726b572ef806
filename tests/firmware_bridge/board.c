/* An ATmega328P in simavr with a modelled C12880MA, as a library for board.py.
 *
 * The sensor follows the data sheet's timing chart. It is in C because it sees each clock edge. */

#include <avr_adc.h>
#include <avr_ioport.h>
#include <avr_uart.h>
#include <sim_avr.h>
#include <sim_elf.h>
#include <stdlib.h>

enum { PIXELS = 288, CYCLES_PER_US = 16, SATURATION_MV = 4792, BASELINE_MV = 500 };

typedef struct {
    /* Shared with board.py, in this order. */
    double dark_mv[PIXELS], mv_per_us[PIXELS];
    double integration_us, started_us;
    int st, clk, lamp, laser, timing_faults, sent;
    uint8_t output[8192];

    avr_t *avr;
    int pulses;
    avr_cycle_count_t opened;
} board_t;

static void on_st(avr_irq_t *irq, uint32_t level, void *self) {
    board_t *board = self;
    if ((int)level == board->st) return;
    int too_soon = level ? board->pulses < 375 : board->pulses < 6;
    board->timing_faults += board->clk || too_soon;
    board->st = level;
    board->pulses = 0;
}

static void on_clk(avr_irq_t *irq, uint32_t level, void *self) {
    board_t *board = self;
    if (level && !board->clk) {
        board->pulses++;
        if (board->st && board->pulses == 4) board->opened = board->avr->cycle;
        if (!board->st && board->pulses == 52) {
            board->integration_us = (double)(board->avr->cycle - board->opened) / CYCLES_PER_US;
            board->started_us = (double)board->opened / CYCLES_PER_US;
        }
    }
    board->clk = level;
}

static void on_conversion(avr_irq_t *irq, uint32_t value, void *self) {
    board_t *board = self;
    int pixel = board->pulses - 88;
    double mv = BASELINE_MV;
    if (!board->st && pixel >= 0 && pixel < PIXELS)
        mv = board->dark_mv[pixel] + board->lamp * board->mv_per_us[pixel] * board->integration_us;
    avr_irq_t *video = avr_io_getirq(board->avr, AVR_IOCTL_ADC_GETIRQ, ADC_IRQ_ADC3);
    avr_raise_irq(video, mv < SATURATION_MV ? mv + 0.5 : SATURATION_MV);
}

static void on_level(avr_irq_t *irq, uint32_t level, void *pin) { *(int *)pin = level; }

static void on_byte(avr_irq_t *irq, uint32_t byte, void *self) {
    board_t *board = self;
    if (board->sent < (int)sizeof board->output) board->output[board->sent++] = byte;
}

static void never_wait(avr_t *avr, avr_cycle_count_t cycles) {}

static avr_cycle_count_t wake(avr_t *avr, avr_cycle_count_t when, void *self) { return 0; }

void board_trigger(board_t *board, int level) {
    /* An external level, so that the pull-up does not override it when the port is written. */
    avr_ioport_external_t pin = {.name = 'D', .mask = 1 << 2, .value = level << 2};
    avr_ioctl(board->avr, AVR_IOCTL_IOPORT_SET_EXTERNAL('D'), &pin);
    avr_raise_irq(avr_io_getirq(board->avr, AVR_IOCTL_IOPORT_GETIRQ('D'), 2), level);
}

void board_receive(board_t *board, int byte) {
    avr_raise_irq(avr_io_getirq(board->avr, AVR_IOCTL_UART_GETIRQ('0'), UART_IRQ_INPUT), byte);
}

/* Runs for so long; with `finish`, then also until the firmware sleeps. Returns the time. */
double board_run(board_t *board, int microseconds, int finish) {
    avr_t *avr = board->avr;
    avr_cycle_count_t end = avr->cycle + (avr_cycle_count_t)microseconds * CYCLES_PER_US;
    avr_cycle_count_t limit = end + 15000000ULL * CYCLES_PER_US;
    avr_cycle_timer_register_usec(avr, microseconds, wake, board);
    while (avr->cycle < end || (finish && avr->state != cpu_Sleeping))
        if (avr_run(avr) >= cpu_Done || avr->cycle > limit) return -1;
    return (double)avr->cycle / CYCLES_PER_US;
}

board_t *board_start(const char *elf) {
    elf_firmware_t firmware = {0};
    if (elf_read_firmware(elf, &firmware)) return NULL;
    firmware.frequency = CYCLES_PER_US * 1000000;
    firmware.vcc = firmware.avcc = firmware.aref = 5000;
    board_t *board = calloc(1, sizeof *board);
    avr_t *avr = board->avr = avr_make_mcu_by_name("atmega328p");
    avr_init(avr);
    avr_load_firmware(avr, &firmware);
    avr->sleep = never_wait;
    uint32_t no_flags = 0;
    avr_ioctl(avr, AVR_IOCTL_UART_SET_FLAGS('0'), &no_flags);

    avr_irq_t *port_c = avr_io_getirq(avr, AVR_IOCTL_IOPORT_GETIRQ('C'), 0);
    avr_irq_register_notify(port_c + 1, on_st, board);
    avr_irq_register_notify(port_c + 2, on_clk, board);
    avr_irq_register_notify(port_c + 4, on_level, &board->lamp);
    avr_irq_register_notify(port_c + 5, on_level, &board->laser);
    avr_irq_t *uart = avr_io_getirq(avr, AVR_IOCTL_UART_GETIRQ('0'), UART_IRQ_OUTPUT);
    avr_irq_register_notify(uart, on_byte, board);
    avr_irq_t *adc = avr_io_getirq(avr, AVR_IOCTL_ADC_GETIRQ, ADC_IRQ_OUT_TRIGGER);
    avr_irq_register_notify(adc, on_conversion, board);
    board_trigger(board, 1);
    return board;
}
