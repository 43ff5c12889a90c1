package site

// foreignEvents are the tracepoints that commonly fire while another task is current than the one that they
// describe: the task that wakes it, a task that was interrupted, or a kernel thread. A scope tests the current
// task, so it would filter out such firings, and gtr warns of that.
const foreignEvents = `
	sched_wakeup sched_wakeup_new sched_waking sched_switch sched_migrate_task sched_process_free
	sched_stat_wait sched_stat_sleep sched_stat_iowait sched_stat_blocked signal_generate mark_victim
	block_rq_issue block_rq_complete block_rq_error block_rq_requeue block_bio_complete block_io_done
	nvme_complete_rq scsi_dispatch_cmd_done scsi_dispatch_cmd_error scsi_dispatch_cmd_timeout io_uring_complete
	inet_sock_set_state tcp_retransmit_skb tcp_retransmit_synack tcp_receive_reset tcp_send_reset tcp_probe
	tcp_destroy_sock netif_receive_skb* netif_rx* napi_* kfree_skb
	timer_expire_* hrtimer_expire_* workqueue_execute_* writeback_start writeback_written
	jbd2_start_commit jbd2_end_commit jbd2_commit_* jbd2_run_stats mm_vmscan_kswapd_*`

// foreignFunctions are the kernel functions that commonly run in another task in the same way.
const foreignFunctions = `
	try_to_wake_up ttwu_* wake_up_new_task enqueue_task* activate_task complete_signal
	blk_account_io_done blk_mq_end_request blk_mq_complete_request blk_update_request bio_endio nvme_complete_rq
	netif_receive_skb* __netif_receive_skb* napi_* net_rx_action ip_rcv ipv6_rcv ip_local_deliver udp_rcv udpv6_rcv
	tcp_v4_rcv tcp_v6_rcv tcp_rcv_* tcp_retransmit_* __tcp_retransmit_skb tcp_set_state tcp_finish_connect
	call_timer_fn process_one_work wb_workfn wb_writeback jbd2_journal_commit_transaction balance_pgdat`
