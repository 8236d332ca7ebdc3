package desktop;

import static org.junit.Assert.*;

import android.graphics.Bitmap;
import android.graphics.BitmapFactory;
import android.graphics.ImageFormat;
import android.graphics.PointF;
import android.system.Os;
import java.io.FileInputStream;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.*;
import java.util.concurrent.*;
import org.junit.*;
import org.junit.function.ThrowingRunnable;
import palmedge.android.*;

/** The library as a Java app sees it. */
public class LibraryTest {
    private static final Bitmap.Config RGBA = Bitmap.Config.ARGB_8888;
    private static PalmFinder finder;
    private static Bitmap hand, blank;
    private static Palm expected;

    @BeforeClass public static void open() throws IOException {
        finder = new PalmFinder(new App());
        hand = BitmapFactory.decodeStream(new FileInputStream("examples/hand.jpg"));
        int[] grey = new int[hand.colours.length];
        Arrays.fill(grey, 0xff808080);
        blank = Bitmap.createBitmap(grey, hand.getWidth(), hand.getHeight(), RGBA);
        expected = finder.find(hand);
    }

    @AfterClass public static void close() { finder.close(); }

    @Test public void aBitmapGivesAUsablePalm() {
        assertTrue(expected.isFound() && expected.isUsable());
        assertEquals(List.of(), expected.getProblems());
        assertEquals(List.of(), expected.getIgnored());
        assertNull(expected.getHandId());
        // The ROI lies below the valleys, and its top edge is about as long as their row.
        List<PointF> valleys = expected.getValleys(), corners = expected.getRoiCorners();
        assertTrue(corners.get(2).y > valleys.get(2).y && corners.get(2).y > corners.get(1).y);
        assertEquals(1.2, gap(corners.get(0), corners.get(1)) / gap(valleys.get(1), valleys.get(3)), 0.3);
    }

    @Test public void theRoiBitmapIsOpaqueGrey() {
        Bitmap roi = expected.roiBitmap();
        assertEquals(128, roi.getWidth());
        for (int index = 0; index < 128 * 128; index++) {
            int level = expected.getRoi()[index] & 255;
            assertEquals(0xff000000 | level << 16 | level << 8 | level, roi.colours[index]);
        }
    }

    @Test public void noHandGivesNullsAndAHint() {
        Palm palm = finder.find(blank);
        assertFalse(palm.isFound() || palm.isUsable());
        assertEquals(List.of(Problem.NO_HAND), palm.getProblems());
        assertEquals(R.string.palmedge_no_hand, Problem.NO_HAND.getHint());
        assertEquals(R.string.palmedge_no_hand, palm.getHint());
        for (Object field : new Object[] {
            palm.getSide(), palm.getValleys(), palm.getRoiCorners(), palm.getRoi(), palm.roiBitmap()
        }) assertNull(field);
    }

    @Test public void anImageAndAnotherConfigGiveTheBitmapsPalm() {
        assertAlike(finder.find(new CameraImage(hand), 0));
        assertAlike(finder.find(hand.copy(Bitmap.Config.RGB_565, false)));
    }

    @Test public void aTurnedFrameGivesTheUprightPalm() {
        int width = hand.getWidth(), height = hand.getHeight();
        int[] colours = new int[width * height];
        for (int index = 0; index < colours.length; index++) {
            colours[(width - 1 - index % width) * height + index / width] = hand.colours[index];
        }
        Bitmap anticlockwise = Bitmap.createBitmap(colours, height, width, RGBA);
        assertAlike(finder.find(Frame.from(anticlockwise, 90)));
        assertAlike(finder.find(new CameraImage(anticlockwise), 90));
    }

    @Test public void aMirroredFrameGivesTheOtherSide() {
        Side other = Side.values()[1 - expected.getSide().ordinal()];
        assertEquals(other, finder.find(Frame.from(hand, 0, true)).getSide());
        assertEquals(other, finder.find(Frame.from(new CameraImage(hand), 0, true)).getSide());
    }

    @Test public void anImageThatTheAppHasReadIsTakenWholeAndLeftAsItWas() {
        CameraImage image = new CameraImage(hand);
        image.y.position(image.y.limit());
        assertAlike(finder.find(image, 0));
        assertFalse(image.y.hasRemaining());
    }

    @Test public void directBuffersAreReadInPlace() {
        CameraImage image = new CameraImage(blank), other = new CameraImage(hand);
        Frame frame = planes(image, image.y, 0);
        assertFalse(finder.find(frame).isFound());
        image.y.put(other.y);
        image.u.put(other.u);
        image.v.put(other.v);
        assertAlike(finder.find(frame));
    }

    @Test public void planesStartAtTheirPositionInAnyKindOfBuffer() {
        CameraImage image = new CameraImage(hand);
        int size = 999 + image.y.capacity();
        for (ByteBuffer y : List.of(ByteBuffer.allocate(size), ByteBuffer.allocateDirect(size))) {
            y.position(999).put(image.y.duplicate()).position(999);
            assertAlike(finder.find(planes(image, y, 0)));
            assertAlike(finder.find(planes(image, y.asReadOnlyBuffer(), 0)));
            assertEquals(999, y.position());
        }
    }

    @Test public void aBadFrameNamesItsFaultAndTheStreamGoesOn() {
        CameraImage image = new CameraImage(hand);
        Tracker tracker = finder.tracker();
        Integer id = tracker.update(image, 0).getHandId();
        assertRefused("Y plane is too short", () -> tracker.update(planes(image, image.y.slice(0, 99), 0)));
        assertRefused("Y plane is too short", () -> tracker.update(planes(image, image.y.slice(0, 0), 0)));
        assertRefused("rotation", () -> tracker.update(image, 45));
        assertRefused("each side", () -> tracker.update(Bitmap.createBitmap(new int[1], 1, 1, RGBA)));
        assertEquals(id, tracker.update(image, 0).getHandId());
        image.format = ImageFormat.JPEG;
        assertRefused("YUV_420_888", () -> tracker.update(image, 0));
    }

    @Test public void aCaptureComesOnceForAHandAndAgainAfterAReset() {
        try (Capture capture = finder.capture()) {
            for (int round = 0; round < 2; round++) {
                assertEquals(CaptureState.WAITING, capture.getState());
                assertEquals(R.string.palmedge_waiting, capture.getHint());
                assertNull(capture.getLatest());
                Palm palm;
                for (float before = -1; (palm = capture.update(hand)) == null; before = capture.getProgress()) {
                    assertEquals(CaptureState.HOLDING, capture.getState());
                    assertEquals(R.string.palmedge_holding, capture.getHint());
                    assertTrue(before < capture.getProgress() && capture.getProgress() < 1);
                }
                assertEquals(CaptureState.CAPTURED, capture.getState());
                assertEquals(1, capture.getProgress(), 0);
                assertEquals(Integer.valueOf(1), palm.getHandId());
                assertAlike(palm);
                assertAlike(capture.update(hand));
                assertEquals(CaptureState.DONE, capture.getState());
                assertNull(capture.update(blank));
                assertFalse(capture.getLatest().isFound());
                capture.reset();
            }
        }
    }

    @Test public void streamsAndStillsOfOneFinderShareNothing() throws Exception {
        Callable<float[]> job = () -> {
            Capture capture = finder.capture();
            float[] progress = new float[12];
            for (int index = 0; index < progress.length; index++) {
                capture.update(hand);
                progress[index] = capture.getProgress();
                assertArrayEquals(expected.getRoi(), finder.find(hand).getRoi());
            }
            return progress;
        };
        float[] alone = job.call();
        for (Future<float[]> run : ForkJoinPool.commonPool().invokeAll(Collections.nCopies(3, job))) {
            assertArrayEquals(alone, run.get(), 0);
        }
    }

    @Test(timeout = 60_000) public void closingDuringAFrameIsAnErrorAndNoCrash() throws Exception {
        PalmFinder mine = new PalmFinder(new App());
        Tracker tracker = mine.tracker();
        CountDownLatch running = new CountDownLatch(5);
        CompletableFuture<Void> camera = CompletableFuture.runAsync(() -> {
            for (Frame frame = Frame.from(hand); ; running.countDown()) tracker.update(frame);
        });
        running.await();
        mine.close();
        mine.close();
        Throwable cause = assertThrows(ExecutionException.class, camera::get).getCause();
        assertEquals("the PalmFinder is closed", cause.getMessage());
    }

    @Test public void aClosedStreamRefusesFramesAndLeavesItsFinderOpen() {
        Capture capture = finder.capture();
        capture.update(hand);
        capture.close();
        assertNull(capture.getLatest());
        assertThrows(IllegalStateException.class, () -> capture.update(hand));
        assertAlike(finder.find(hand));
    }

    @Test public void framesLeaveNoTensorBehind() throws IOException {
        // A frame's outputs, or its converted planes, would each leave over 100 MB here.
        Tracker tracker = finder.tracker();
        Frame frame = Frame.from(blank);
        for (int index = 0; index < 50; index++) tracker.update(frame);
        long before = Measure.resident();
        for (int index = 0; index < 1500; index++) tracker.update(frame);
        long grown = Measure.resident() - before;
        assertTrue(grown + " KB", grown < 40_000);
    }

    @Test public void telemetryIsTurnedOff() {
        assertEquals("1", Os.VARIABLES.get("ORT_DISABLE_TELEMETRY"));
    }

    @Test public void theSelfCheckPassesAndFailsOnTheWrongPicture() {
        SelfCheck check = new SelfCheck(new App());
        System.out.println(check);
        assertTrue(check.toString(), check.isPassed());
        App swapped = new App(Map.of("palmedge/golden0.jpg", App.ASSETS.resolve("palmedge/golden1.jpg")));
        SelfCheck wrong = new SelfCheck(swapped);
        assertFalse(wrong.isPassed());
        assertEquals(2, wrong.toString().lines().filter(line -> line.startsWith("FAIL")).count());
    }

    private static Frame planes(CameraImage image, ByteBuffer y, int rotation) {
        return new Frame(
            y, image.u, image.v, image.width, image.height, image.yStride, image.uvStride, 2, rotation);
    }

    private static void assertAlike(Palm palm) {
        assertTrue(palm.isUsable());
        assertEquals(expected.getSide(), palm.getSide());
        List<PointF> valleys = expected.getValleys();
        for (int index = 0; index < 4; index++) {
            double limit = 0.03 * gap(valleys.get(0), valleys.get(3));
            assertEquals(0, gap(valleys.get(index), palm.getValleys().get(index)), limit);
        }
        double difference = 0;
        for (int index = 0; index < 128 * 128; index++) {
            difference += Math.abs((expected.getRoi()[index] & 255) - (palm.getRoi()[index] & 255));
        }
        assertEquals(0, difference / 128 / 128, 6);
    }

    private static void assertRefused(String cause, ThrowingRunnable call) {
        String message = assertThrows(IllegalArgumentException.class, call).getMessage();
        assertTrue(message, message.contains(cause));
    }

    private static double gap(PointF one, PointF other) {
        return Math.hypot(one.x - other.x, one.y - other.y);
    }
}
