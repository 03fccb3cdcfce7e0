package example;

import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.channels.ServerSocketChannel;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Timer;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.ForkJoinPool;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.ReentrantLock;

/** Threads that sleep, on a lock or for want of work. The seconds are those of the clock. */
class Locks {
    private static final int THREADS = 4;
    private static final long HOLD_MS = 40;
    private static final Object MONITOR = new Object();
    private static final ReentrantLock LOCK = new ReentrantLock();
    private static final AtomicLong WAITED_NS = new AtomicLong();

    static void during(double seconds, Scenes.Work work) throws Throwable {
        final long end = System.nanoTime() + (long) (seconds * 1e9);
        while (System.nanoTime() < end) work.run();
    }

    static void hold(long askedNs) throws InterruptedException {
        WAITED_NS.addAndGet(System.nanoTime() - askedNs);
        Thread.sleep(HOLD_MS);
    }

    static void enterMonitor() throws InterruptedException {
        final long askedNs = System.nanoTime();
        synchronized (MONITOR) {
            hold(askedNs);
        }
    }

    static void takeLock() throws InterruptedException {
        final long askedNs = System.nanoTime();
        LOCK.lock();
        try {
            hold(askedNs);
        } finally {
            LOCK.unlock();
        }
    }

    /** A pool whose threads mostly rest, and of which a sixth are in the queue at any time. */
    static void crowd(double seconds) throws InterruptedException {
        final Scenes.Work[] works = new Scenes.Work[60];
        Arrays.fill(works, (Scenes.Work) () -> {
            new CountDownLatch(1).await(50 * HOLD_MS, TimeUnit.MILLISECONDS);
            enterMonitor();
        });
        inThreads(seconds, works);
    }

    static void inThreads(double seconds, Scenes.Work... works) throws InterruptedException {
        final List<Thread> threads = new ArrayList<>();
        for (int i = 0; i < Math.max(THREADS, works.length); i++) {
            final Scenes.Work work = works[i % works.length];
            threads.add(new Thread(() -> {
                try {
                    during(seconds, work);
                } catch (Throwable failure) {
                    throw new IllegalStateException(failure);
                }
            }));
        }
        threads.forEach(Thread::start);
        for (Thread thread : threads) thread.join();
    }

    /** Every common way to wait for work. */
    static void rest(double seconds) throws InterruptedException, IOException {
        final ServerSocketChannel listener =
            ServerSocketChannel.open().bind(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0));
        final ExecutorService[] pools = {Executors.newFixedThreadPool(THREADS),
            Executors.newCachedThreadPool(), Executors.newScheduledThreadPool(1), new ForkJoinPool(2)};
        final BlockingQueue<Object> queue = new LinkedBlockingQueue<>();
        final Timer timer = new Timer();

        for (int i = 0; i < THREADS; i++) pools[1].submit(listener::accept);
        inThreads(seconds,
            () -> {
                for (ExecutorService pool : pools) pool.submit(() -> Scenes.spin(10));
                Thread.sleep(200);
            },
            () -> queue.poll(200, TimeUnit.MILLISECONDS),
            () -> new CountDownLatch(1).await(200, TimeUnit.MILLISECONDS),
            () -> new Semaphore(0).tryAcquire(200, TimeUnit.MILLISECONDS),
            () -> {
                synchronized (MONITOR) {
                    MONITOR.wait(200);
                }
            });
        timer.cancel();
        listener.close();
        for (ExecutorService pool : pools) pool.shutdown();
    }

    /** Returns the seconds for which threads waited for a lock. */
    static double play(String scene, double seconds) throws InterruptedException, IOException {
        WAITED_NS.set(0);
        switch (scene) {
        case "monitor": inThreads(seconds, Locks::enterMonitor); break;
        case "reentrant_lock": inThreads(seconds, Locks::takeLock); break;
        case "crowd": crowd(seconds); break;
        case "rest": rest(seconds); break;
        default: throw new IllegalArgumentException(scene);
        }
        return WAITED_NS.get() / 1e9;
    }
}
